/* One function's samples of one event, by source line and by instruction. */
#pragma once

#include "host/analysis/tally.h"
#include "host/annotate/candidates.h"
#include "host/objects/object.h"

/* Self is in the function's own machine code, what is inlined into it included. */
struct weights {
    struct amount self, total;
    size_t last_stack; /* private: a sample counts once in a total */
};

/* A line of some function. The source is "" and the line 0 if they are not known. */
struct source_place {
    const char *function, *source;
    uint32_t line;
};

/* A line of the function; or, with an `inlined.function`, the part of it that is in that code. */
struct annotated_line {
    struct source_place own, inlined;
    struct weights weights;
};

struct sampled_callee {
    const char *name;
    struct amount amount;
};

enum { MAX_INSTRUCTION_SIZE = 16 };

struct instruction {
    uint64_t address;
    uint8_t bytes[MAX_INSTRUCTION_SIZE], size; /* without the code, the size is 0 */
    const char *text;
    bool is_own; /* or else it is of the function that this one is inlined into */
    bool is_call;
    struct source_place own, inlined;
    const char *target;                    /* "memcpy", "main+0x24", or NULL */
    VECTOR(struct sampled_callee) callees; /* the heaviest first */
    struct weights weights;
};

/* A stretch of machine code: the function's own, or that of one that it is inlined into. */
struct code_part {
    const char *function;
    uint64_t start;
    bool is_host;  /* of an inlined copy */
    bool has_code; /* or else only the sampled addresses are listed */
    VECTOR(struct instruction) instructions;
    struct weights weights;
};

struct annotation {
    const struct profile *profile;
    struct candidate function;
    uint32_t event;
    struct amount whole; /* of the event */
    struct weights weights;
    VECTOR(struct annotated_line) lines; /* by source and line; only those with samples */
    VECTOR(struct code_part) parts;      /* the heaviest first */
    struct error *code_error;            /* why some part has no code or doubtful code */
    struct string_pool strings;
};

/*
 * Annotates the only candidate, with the first event in which it has samples. `object` is the
 * function's file, or NULL. The profile must outlive the annotation.
 */
void annotation_init(struct annotation *annotation, const struct profile *profile,
                     const struct candidates *candidates, struct object *object);
void annotation_deinit(struct annotation *annotation);
