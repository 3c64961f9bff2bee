#include "host/output/json.h"

#include <inttypes.h>

#include "host/output/text.h"

struct json_object *json_put(struct json_object *parent, const char *key, struct json_object *value)
{
    if (key) {
        AUTO_FREE char *valid = text_valid_utf8(key);
        json_object_object_add(parent, valid, value);
    } else {
        json_object_array_add(parent, value);
    }
    return value;
}

struct json_object *json_put_object(struct json_object *parent, const char *key)
{
    return json_put(parent, key, json_object_new_object());
}

struct json_object *json_put_array(struct json_object *parent, const char *key)
{
    return json_put(parent, key, json_object_new_array());
}

void json_put_string(struct json_object *parent, const char *key, const char *value)
{
    AUTO_FREE char *valid = text_valid_utf8(value);
    json_put(parent, key, json_object_new_string(valid));
}

void json_put_uint(struct json_object *parent, const char *key, uint64_t value)
{
    json_put(parent, key, json_object_new_uint64(value));
}

void json_put_address(struct json_object *parent, const char *key, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof(text), "0x%" PRIx64, address);
    json_put(parent, key, json_object_new_string(text));
}

void json_put_int(struct json_object *parent, const char *key, int64_t value)
{
    json_put(parent, key, json_object_new_int64(value));
}

void json_put_bool(struct json_object *parent, const char *key, bool value)
{
    json_put(parent, key, json_object_new_boolean(value));
}

void json_put_decimal(struct json_object *parent, const char *key, double value, int decimals)
{
    AUTO_FREE char *text = must_format("%.*f", decimals, value);
    json_put(parent, key, json_object_new_double_s(value, text));
}

void json_print(struct json_object *value, bool indent, FILE *out)
{
    int flags = JSON_C_TO_STRING_NOSLASHESCAPE;
    if (indent)
        flags |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
    text_print_json(json_object_to_json_string_ext(value, flags) ?: "", out);
    putc('\n', out);
    json_object_put(value);
}
