/* An annotation as JSON. */

#include "host/views/annotate/annotation_view.h"
#include "host/views/summary/caveats.h"
#include "host/views/summary/event_totals.h"
#include "shared/base/hex.h"

static void put_weights(struct json object, const struct weights *weights)
{
    json_put_uint(object, "self", weights->self.weight);
    json_put_uint(object, "self_samples", weights->self.samples);
    json_put_uint(object, "total", weights->total.weight);
    json_put_uint(object, "total_samples", weights->total.samples);
}

static struct json put_place(struct json object, const struct source_place *place)
{
    json_put_string(object, "source", place->source);
    json_put_uint(object, "line", place->line);
    return object;
}

static void put_lines(struct json lines, const struct annotation *annotation,
                      struct sources *sources)
{
    struct json inlined = {0};
    vector_for_each (line, &annotation->lines) {
        bool is_inlined = line->inlined.function;
        const struct source_place *place = is_inlined ? &line->inlined : &line->own;
        struct json row = put_place(json_put_object(is_inlined ? inlined : lines, NULL), place);
        AUTO_FREE char *text = sources_line(sources, place->source, place->line);
        if (text)
            json_put_string(row, "text", text);
        put_weights(row, &line->weights);
        if (is_inlined)
            json_put_string(row, "function", place->function);
        else
            inlined = json_put_array(row, "inlined");
    }
}

static void put_instruction(struct json row, const struct instruction *instruction)
{
    json_put_address(row, "address", instruction->address);
    if (instruction->size) {
        char bytes[2 * MAX_INSTRUCTION_SIZE + 1];
        hex_encode(instruction->bytes, instruction->size, bytes);
        json_put_string(row, "bytes", bytes);
        json_put_string(row, "text", instruction->text);
    }
    json_put_bool(row, "call", instruction->is_call);
    if (instruction->target)
        json_put_string(row, "target", instruction->target);
    put_place(row, &instruction->own);
    if (instruction->inlined.function)
        json_put_string(put_place(json_put_object(row, "inlined"), &instruction->inlined),
                        "function", instruction->inlined.function);
    put_weights(row, &instruction->weights);
    struct json callees =
        instruction->callees.count ? json_put_array(row, "callees") : (struct json){0};
    vector_for_each (callee, &instruction->callees) {
        struct json entry = json_put_object(callees, NULL);
        json_put_string(entry, "function", callee->name);
        json_put_uint(entry, "total", callee->amount.weight);
        json_put_uint(entry, "total_samples", callee->amount.samples);
    }
}

static void put_parts(struct json parts, const struct annotation *annotation)
{
    vector_for_each (part, &annotation->parts) {
        struct json object = json_put_object(parts, NULL);
        json_put_string(object, "function", part->function);
        json_put_address(object, "start", part->start);
        json_put_bool(object, "inlined", part->is_host);
        json_put_bool(object, "disassembled", part->has_code);
        put_weights(object, &part->weights);
        struct json instructions = json_put_array(object, "instructions");
        vector_for_each (instruction, &part->instructions) {
            if (instruction->is_own)
                put_instruction(json_put_object(instructions, NULL), instruction);
        }
    }
}

void annotation_print_json(const struct annotation *annotation, const struct annotation_view *view,
                           FILE *out)
{
    const struct profile *profile = annotation->profile;
    const struct profile_file *file = &profile->files.items[annotation->function.file];
    struct json root = json_open(out, JSON_INDENTED);
    json_put_string(root, "function", annotation->function.name);
    json_put_string(root, "file", file->path);
    json_put_bool(root, "unverified", file->unverified);
    struct omissions omissions = omissions_of(profile);
    caveats_put_json(&omissions, root);
    event_put_json(json_put_object(root, "event"), &profile->events.items[annotation->event],
                   annotation->whole);
    put_weights(root, &annotation->weights);
    if (view->lines)
        put_lines(json_put_array(root, "lines"), annotation, view->sources);
    if (view->instructions)
        put_parts(json_put_array(root, "code"), annotation);
    json_close(root);
}
