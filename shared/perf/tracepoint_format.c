#include "shared/perf/tracepoint_format.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "shared/base/affix.h"
#include "shared/base/alloc.h"

uint64_t tracepoint_number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static const char *after(const char *text, const char *prefix)
{
    return has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

static enum tracepoint_type type_of(const struct tracepoint_field *field, const char *type)
{
    uint64_t size = field->size;
    bool is_dynamic = field->place != TRACEPOINT_IN_PLACE;
    if (has_prefix(field->name, "common_") || !size || size > UINT16_MAX ||
        field->offset > UINT16_MAX)
        return TRACEPOINT_OPAQUE;
    if (is_dynamic || strchr(type, '[')) {
        bool is_text = (has_prefix(type, "char ") || has_prefix(type, "char[")) &&
                       !strchr(type, '*') && (!is_dynamic || size == sizeof(uint32_t));
        return is_text ? TRACEPOINT_TEXT : TRACEPOINT_OPAQUE;
    }
    if (size > sizeof(uint64_t) || size & (size - 1))
        return TRACEPOINT_OPAQUE;
    if (strchr(type, '*') || has_prefix(field->name, "__probe_"))
        return TRACEPOINT_ADDRESS;
    return field->is_signed ? TRACEPOINT_SIGNED : TRACEPOINT_UNSIGNED;
}

void tracepoint_field_classify(struct tracepoint_field *field)
{
    const char *type = field->declaration;
    field->place = has_prefix(type, "__data_loc ")  ? TRACEPOINT_AT_DATA_LOC
                   : has_prefix(type, "__rel_loc ") ? TRACEPOINT_AT_REL_LOC
                                                    : TRACEPOINT_IN_PLACE;
    type = after(after(after(type, "__data_loc "), "__rel_loc "), "const ");
    field->type = type_of(field, type);
    field->width = field->size;
    /* A system call's argument is described as an unsigned long, whatever its declaration. */
    bool is_int = has_prefix(type, "int ") || has_prefix(type, "pid_t ");
    if (field->type == TRACEPOINT_UNSIGNED && is_int && field->size >= sizeof(int32_t)) {
        field->type = TRACEPOINT_SIGNED;
        field->width = sizeof(int32_t);
    }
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
    tracepoint_field_classify(out);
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
