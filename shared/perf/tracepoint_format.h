/* Reads the text in which a kernel describes a tracepoint's fields. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tracepoint_field {
    char name[64], declaration[128]; /* cut if they are longer */
    uint64_t offset, size;
    bool is_signed;
};

/* Takes the next field, and moves `*format` past its line. False if there is none. */
bool tracepoint_next_field(const char **format, struct tracepoint_field *out);

/* The number that follows `label` in the text, or 0. */
uint64_t tracepoint_number_after(const char *text, const char *label);
