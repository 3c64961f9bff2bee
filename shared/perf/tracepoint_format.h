/* Reads the text in which a kernel describes a tracepoint's fields. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum tracepoint_type {
    TRACEPOINT_OPAQUE, /* an array, a structure, or one of the common_ fields */
    TRACEPOINT_UNSIGNED,
    TRACEPOINT_SIGNED,
    TRACEPOINT_ADDRESS,
    TRACEPOINT_TEXT,
};

/* A dynamic array lies after the fields. Its own field holds its length and its offset. */
enum tracepoint_place { TRACEPOINT_IN_PLACE, TRACEPOINT_AT_DATA_LOC, TRACEPOINT_AT_REL_LOC };

struct tracepoint_field {
    char name[64], declaration[128]; /* cut if they are longer */
    uint64_t offset, size;
    bool is_signed;

    enum tracepoint_type type;
    enum tracepoint_place place;
    unsigned width; /* of a number: how many of its bytes count */
};

/* Fills the second group of members from the first. */
void tracepoint_field_classify(struct tracepoint_field *field);

/* Takes the next field, and moves `*format` past its line. False if there is none. */
bool tracepoint_next_field(const char **format, struct tracepoint_field *out);

/* The number that follows `label` in the text, or 0. */
uint64_t tracepoint_number_after(const char *text, const char *label);
