/* Small steps through a terminated line. A step that fails leaves the position where it was. */
#pragma once

#include <stdbool.h>

#include "shared/base/buffer.h"

/* Replaces `out` with a line less its colours, byte order mark and final spaces. Controls become
 * spaces. */
void scan_clean(const char *text, size_t size, struct buffer *out);

bool scan_word(const char **at, const char *word);

/* Moves past the next occurrence of `word`. */
bool scan_past(const char **at, const char *word);

/* Whether there were any. */
bool scan_spaces(const char **at);

/* Digits alone, of a number that fits. */
bool scan_hex(const char **at, uint64_t *out);
bool scan_decimal(const char **at, uint64_t *out);

/* Hexadecimal after "0x", or else decimal. */
bool scan_number(const char **at, uint64_t *out);

size_t scan_hex_length(const char *text);

/* Whether the text from `start` to `at` ends with `word`. */
bool scan_follows(const char *start, const char *at, const char *word);
