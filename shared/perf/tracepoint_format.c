#include "shared/perf/tracepoint_format.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "shared/base/alloc.h"

uint64_t tracepoint_number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;" */
static bool read_field(const char *line, struct tracepoint_field *out)
{
    const char *label = strstr(line, "field:");
    if (!isspace((unsigned char)*line) || !label || !strstr(line, "offset:"))
        return false;
    const char *start = label + strlen("field:"), *end = strchrnul(start, ';');
    snprintf(out->declaration, sizeof(out->declaration), "%.*s", (int)(end - start), start);
    if (end > start && end[-1] == ']')
        end = memrchr(start, '[', end - start) ?: end;
    const char *word = end;
    while (word > start && (isalnum((unsigned char)word[-1]) || word[-1] == '_'))
        word--;
    snprintf(out->name, sizeof(out->name), "%.*s", (int)(end - word), word);
    out->offset = tracepoint_number_after(line, "offset:");
    out->size = tracepoint_number_after(line, "size:");
    out->is_signed = tracepoint_number_after(line, "signed:");
    return true;
}

bool tracepoint_next_field(const char **format, struct tracepoint_field *out)
{
    while (**format) {
        size_t length = strcspn(*format, "\n");
        AUTO_FREE char *line = must_strndup(*format, length);
        *format += length + ((*format)[length] == '\n');
        if (read_field(line, out))
            return true;
    }
    return false;
}
