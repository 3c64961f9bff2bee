#include "host/output/markup.h"

#include "host/output/text.h"

void xml_write(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);
    for (const char *at = safe; *at; at++) {
        if (strchr("<>&\"'", *at)) {
            fprintf(out, "&#%d;", *at);
        } else if (!strncmp(at, "\xef\xbf\xbe", 3) || !strncmp(at, "\xef\xbf\xbf", 3)) {
            /* U+FFFE and U+FFFF are valid UTF-8, but XML has no way to hold them. */
            at += 2;
            fprintf(out, "\\xef\\xbf\\x%02x", (unsigned char)*at);
        } else {
            putc(*at, out);
        }
    }
}

void markdown_write(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);
    for (const char *at = safe; *at; at++) {
        if (strchr("\\`*_[]<>&|~#$!", *at))
            putc('\\', out);
        putc(*at, out);
    }
}

static void write_fence(FILE *out, size_t length)
{
    while (length--)
        putc('`', out);
}

void markdown_write_code(FILE *out, const char *text)
{
    AUTO_FREE char *safe = text_safe(text);
    if (!*safe)
        return;
    size_t fence = 1;
    for (const char *at = safe; (at = strchr(at, '`'));) {
        size_t run = strspn(at, "`");
        fence = run < fence ? fence : run + 1;
        at += run;
    }
    const char *padding = fence > 1 ? " " : "";
    write_fence(out, fence);
    fputs(padding, out);
    for (const char *at = safe; *at; at++) {
        /* A table is split into cells before code spans are seen. */
        if (*at == '|')
            putc('\\', out);
        putc(*at, out);
    }
    fputs(padding, out);
    write_fence(out, fence);
}
