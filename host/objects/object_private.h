/* The insides of an object, for this folder alone. */
#pragma once

#include "host/objects/object.h"
#include "host/search/file_set.h"

typedef VECTOR(struct file_segment) file_segments;

/* A recording's dwz files, which several objects can need. */
struct supplements {
    struct table by_build_id; /* of struct file_set */
};

struct object {
    bool is_jitted; /* see jitted.h */
    struct file_set found;
    struct supplements *supplements;
    struct object *next_with_key;
    uint32_t index;
    const file_segments *mapped_segments; /* of the device's copy, or NULL if it did not say */
    file_segments segments;               /* of the code file */
    struct frame_tables *frame_tables;    /* NULL until an entry is asked for */
    VECTOR(Elf *) symbol_files;
};

/* After every object that may use them. */
void supplements_deinit(struct supplements *supplements);

/* Leaves `frame_tables` to the caller. */
void object_destroy(struct object *object);
