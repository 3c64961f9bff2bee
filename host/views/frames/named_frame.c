#include "host/views/frames/named_frame.h"

#include <inttypes.h>

#include "host/output/text.h"

static size_t shown_count(const struct named_frame *frame)
{
    size_t count = frame->names->frames.count;
    return frame->hides_inlined && count ? 1 : count;
}

static void append(struct buffer *out, const char *text)
{
    buffer_put(out, text, strlen(text));
}

/* printf would take a third of the time of naming a list of addresses. */
static void append_line_number(struct buffer *out, uint32_t line)
{
    char digits[sizeof(":4294967295")], *end = digits + sizeof(digits), *at = end;
    for (; line; line /= 10)
        *--at = (char)('0' + line % 10);
    *--at = ':';
    buffer_put(out, at, end - at);
}

void named_frame_append(const struct named_frame *frame, const char *lead, const char *line_end,
                        struct buffer *out)
{
    for (size_t i = shown_count(frame); i--;) {
        const struct source_frame *source = &frame->names->frames.items[i];
        append(out, lead);
        if (source->function)
            text_append_safe(out, source->function);
        else if (!i && frame->names->start)
            buffer_printf(out, "the function at 0x%" PRIx64, frame->names->start);
        else
            append(out, "??");
        if (source->file) {
            append(out, " at ");
            text_append_safe(out, source->file);
        }
        if (source->file && source->line)
            append_line_number(out, source->line);
        if (i)
            append(out, " (inlined)");
        if (!i && frame->names->is_folded)
            append(out, " (or a function with the same code)");
        if (frame->is_unverified)
            append(out, " (unverified)");
        append(out, line_end);
    }
}

void named_frame_put(const struct named_frame *frame, struct json object)
{
    struct json list = json_put_array(object, "functions");
    for (size_t i = shown_count(frame); i--;) {
        const struct source_frame *source = &frame->names->frames.items[i];
        struct json item = json_put_object(list, NULL);
        json_put_string(item, "function", source->function);
        json_put_string(item, "source", source->file);
        if (source->line)
            json_put_uint(item, "line", source->line);
        else
            json_put_null(item, "line");
        json_put_bool(item, "inlined", i > 0);
    }
    if (frame->names->start)
        json_put_address(object, "function_start", frame->names->start);
    else
        json_put_null(object, "function_start");
    json_put_bool(object, "folded", frame->names->is_folded);
    json_put_bool(object, "unverified", frame->is_unverified);
}
