/* Building and printing JSON with json-c. Strings and keys are always made valid UTF-8. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdio.h>

/* Adds `value` to an object, or with a NULL key to an array, and returns it. `parent` owns it. */
struct json_object *json_put(struct json_object *parent, const char *key,
                             struct json_object *value);
struct json_object *json_put_object(struct json_object *parent, const char *key);
struct json_object *json_put_array(struct json_object *parent, const char *key);
void json_put_string(struct json_object *parent, const char *key, const char *value);
void json_put_uint(struct json_object *parent, const char *key, uint64_t value);
void json_put_int(struct json_object *parent, const char *key, int64_t value);
void json_put_bool(struct json_object *parent, const char *key, bool value);
void json_put_decimal(struct json_object *parent, const char *key, double value, int decimals);

/* As a string in hexadecimal, because many readers of JSON round numbers above 2^53. */
void json_put_address(struct json_object *parent, const char *key, uint64_t address);

/* Prints the value and a newline, and releases it. No control character is printed unescaped. */
void json_print(struct json_object *value, bool indent, FILE *out);
