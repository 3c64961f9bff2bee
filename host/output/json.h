/*
 * Writes JSON as a stream, in constant memory. Strings and keys are made valid UTF-8, and no
 * control character is written unescaped.
 *
 *     struct json root = json_open(stdout, JSON_INDENTED);
 *     struct json names = json_put_array(root, "names");
 *     json_put_string(names, NULL, "main");
 *     json_put_uint(root, "count", 1);
 *     json_close(root);
 *
 * Putting a value into a container closes every container inside it, and to use a closed one is a
 * bug that aborts. An array's values have a NULL key. A key that its object has already is left
 * out.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "shared/base/buffer.h"

/* An open object or array. What is put into a zeroed one is dropped. */
struct json {
    struct json_writer *writer;
    uint32_t depth, serial;
};

enum json_layout {
    JSON_COMPACT,
    JSON_INDENTED,
};

/* These start a document, which is an object or an array. json_close() ends it with a newline. */
struct json json_open(FILE *out, enum json_layout layout);
struct json json_open_array(FILE *out, enum json_layout layout);
void json_close(struct json root);

/* Has a document that was just opened, with a NULL stream, append to `out`. */
void json_redirect(struct json root, struct buffer *out);

struct json json_put_object(struct json parent, const char *key);
struct json json_put_array(struct json parent, const char *key);

/* An array that has each value on a line of its own, even in a compact document. */
struct json json_put_lines(struct json parent, const char *key);

void json_put_null(struct json parent, const char *key);
void json_put_bool(struct json parent, const char *key, bool value);
void json_put_uint(struct json parent, const char *key, uint64_t value);
void json_put_int(struct json parent, const char *key, int64_t value);

/* Null if the value is not finite. */
void json_put_decimal(struct json parent, const char *key, double value, int decimals);

/* `value` divided by 10 to the power of `decimals`, exactly. `decimals` is from 1 to 19. */
void json_put_scaled(struct json parent, const char *key, uint64_t value, int decimals);

/* Null if `value` is NULL. */
void json_put_string(struct json parent, const char *key, const char *value);

/* For a string that another program will display: it is first made safe, as text.h describes. */
void json_put_label(struct json parent, const char *key, const char *value);

/* As a string in hexadecimal, because many readers of JSON round numbers above 2^53. */
void json_put_address(struct json parent, const char *key, uint64_t address);

/* A value that is JSON already. */
void json_put_raw(struct json parent, const char *key, const char *json);
