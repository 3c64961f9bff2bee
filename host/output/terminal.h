/* What a stream can show: its width, colours and characters. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A zeroed terminal is a pipe: plain ASCII layout, and nothing is shortened. */
struct terminal {
    size_t width; /* or 0 for no limit */
    bool color, unicode;
};

/* Honours NO_COLOR, TERM=dumb, COLUMNS and the locale's character set. */
struct terminal terminal_probe(FILE *stream);

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_HOT, STYLE_WARM, STYLE_KERNEL, STYLE_JIT };

/* `text` must be safe. */
void terminal_print(const struct terminal *terminal, enum style style, const char *text, FILE *out);

/* One column wide, for what text_shorten() leaves out. */
const char *terminal_ellipsis(const struct terminal *terminal);
