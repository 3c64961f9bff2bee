#include "host/views/log/log_filter.h"

#include "host/logs/scan.h"
#include "host/views/frames/named_frame.h"
#include "host/views/log/batch_output.h"
#include "host/views/log/code_listing.h"

struct run {
    const struct log_filter *filter;
    struct source_frames names;
    struct code_listing listing;
    struct buffer text, clean;
};

static void run_deinit(struct run *run)
{
    vector_deinit(&run->names.frames);
    code_listing_deinit(&run->listing);
    buffer_deinit(&run->text);
    buffer_deinit(&run->clean);
}

static void append_text(struct run *run, const struct line *line, const struct named_frame *frame)
{
    struct buffer *out = &run->text;
    buffer_put(out, line->text, line->size + line->end_size);
    if (!frame->names->frames.count && !run->listing.instructions.count)
        return;
    const char *end = line->end_size > 1 ? "\r\n" : "\n";
    if (!line->end_size || out->bytes[out->size - 1] != '\n')
        buffer_put_u8(out, '\n');
    named_frame_append(frame, ADDED_LINE, end, out);
    vector_for_each (instruction, &run->listing.instructions)
        buffer_printf(out, ADDED_LINE "%2zx: %s%s%s", instruction->offset, instruction->text,
                      instruction->is_pc ? "  <- pc" : "", end);
}

static void append_json(struct run *run, const struct log_line *line,
                        const struct named_frame *frame)
{
    struct json root = json_open(NULL, JSON_COMPACT);
    json_redirect(root, &run->text);
    scan_clean(line->line.text, line->line.size, &run->clean);
    json_put_string(root, "text", buffer_string(&run->clean));
    const struct log_file *file = line->place.file;
    if (file) {
        json_put_string(root, "file", file->path);
        json_put_string(root, "build_id",
                        file->build_id.kind ? identity_format(&file->build_id).text : NULL);
        if (line->place.is_placed && !log_file_objection(file))
            json_put_address(root, "address", line->place.address);
        else
            json_put_null(root, "address");
    }
    if (file || frame->names->frames.count)
        named_frame_put(frame, root);
    struct json code = line->code ? json_put_array(root, "code") : (struct json){0};
    vector_for_each (instruction, &run->listing.instructions) {
        struct json item = json_put_object(code, NULL);
        json_put_uint(item, "offset", instruction->offset);
        json_put_string(item, "instruction", instruction->text);
        json_put_bool(item, "pc", instruction->is_pc);
    }
    json_close(root);
}

static void append_line(struct run *run, const struct log_line *line)
{
    const struct log_filter *filter = run->filter;
    log_namer_name(filter->namer, line, &run->names);
    code_listing_fill(&run->listing, line->code, &filter->warnings);
    const struct named_frame frame = {&run->names, line->place.is_unverified,
                                      filter->hides_inlined};
    if (filter->json)
        append_json(run, line, &frame);
    else
        append_text(run, &line->line, &frame);
}

struct error *log_filter_run(const struct log_filter *filter, struct line_reader *reader)
{
    AUTO(run_deinit) struct run run = {.filter = filter};
    const struct object_store *store = log_namer_files(filter->namer)->store;
    log_namer_start_log(filter->namer);
    for (;;) {
        TRY(line_reader_check_encoding(reader));
        const log_lines *lines = log_namer_take(filter->namer, reader);
        vector_for_each (line, lines) {
            append_line(&run, line);
            if (run.text.size >= BATCH_OUTPUT_SIZE)
                TRY(batch_write(store, &run.text, filter->out));
        }
        if (lines->count)
            continue;
        TRY(batch_write(store, &run.text, filter->out));
        if (reader->has_ended)
            return NULL;
        TRY(line_reader_fill(reader));
    }
}
