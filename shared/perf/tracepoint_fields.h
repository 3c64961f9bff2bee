/* The values of a tracepoint's fields in a sample's raw bytes, and the fact that says where. */
#pragma once

#include "shared/base/cursor.h"
#include "shared/base/vector.h"
#include "shared/perf/tracepoint_format.h"
#include "shared/wire/message.h"

/* A longer text is cut. */
enum { TRACEPOINT_MAX_TEXT = 255 };

typedef VECTOR(struct tracepoint_field) tracepoint_field_list;

/* Appends all fields of the kernel's description. */
void tracepoint_fields_parse(const char *format, tracepoint_field_list *fields);

/* Write and read the "fields" of a "tracepoint" fact. */
void tracepoint_fields_put(struct message_writer *fact, const tracepoint_field_list *fields);
void tracepoint_fields_get(const struct message *fact, tracepoint_field_list *fields);

/* Reads a number, and sign-extends a signed one. Returns 0 if `raw` is too short. */
uint64_t tracepoint_read_number(const struct tracepoint_field *field, struct cursor raw);

/* Returns the text up to its first NUL, or nothing if `raw` is too short. */
struct cursor tracepoint_read_text(const struct tracepoint_field *field, struct cursor raw);

/*
 * Makes `out` raw bytes in which these fields, which all have a type, read as they do in `raw`,
 * and all else is zero. A text that is too long keeps one byte more than the limit, to show that.
 */
void tracepoint_copy_fields(const tracepoint_field_list *fields, struct cursor raw,
                            struct buffer *out);
