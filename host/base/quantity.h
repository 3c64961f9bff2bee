/* Numbers as users write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Moves `text` past its leading digits. False if there are none, or too many. */
bool quantity_take_digits(const char **text, uint64_t *value);

/* A number of bytes, such as 8192 or 32K. */
bool quantity_parse_size(const char *text, uint64_t *size);
