/*
 * A mapping file of ProGuard or R8, which gives back the names and lines that they have changed.
 * Only its classes are indexed: the members of one are parsed when it is asked for.
 */
#pragma once

#include "host/base/string_pool.h"
#include "shared/base/buffer.h"
#include "shared/base/error.h"

enum { PROGUARD_MAX_SIZE = 1 << 30, PROGUARD_HEAD_SIZE = 4096 };

struct proguard;

/* Takes over `text`. `name` is for the error, which says what line is not understood. */
struct error *proguard_parse(const char *name, struct buffer *text, struct proguard **out);
struct error *proguard_read(const char *path, struct proguard **out);
void proguard_destroy(struct proguard *mapping);

/* The pg_map_id among the comments that open a mapping, or NULL. The caller frees it. */
char *proguard_find_id(const void *head, size_t size);

/* Its own, or NULL. */
const char *proguard_id(const struct proguard *mapping);

/* The strings of results belong to the mapping. */
struct java_frame {
    const char *method; /* "package.Class.method" */
    const char *source;
    uint32_t line; /* or 0 */
};

typedef VECTOR(struct java_frame) java_frames;

#define PROGUARD_NO_LINE UINT32_MAX

/* The original name of a class, or NULL if the mapping does not have it. */
const char *proguard_find_class(struct proguard *mapping, const char *class);

/*
 * The original of "package.Class.method" at that line, and then the methods that were inlined into
 * it. False, with `out` empty, if the mapping does not have the class. Where several methods were
 * given one name and the line does not tell them apart, the result is "Class.first|second".
 */
bool proguard_retrace(struct proguard *mapping, const char *method, uint32_t line,
                      java_frames *out);
