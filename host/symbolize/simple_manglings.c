#include "host/symbolize/simple_manglings.h"

#include <ctype.h>

#include "shared/base/affix.h"

/* Reads a field descriptor (JVM specification, 4.3.2). Returns what follows it, or NULL. */
static const char *put_java_type(const char *text, struct buffer *out)
{
    static const char letters[] = "BCDFIJSVZ";
    static const char *const primitives[] = {"byte", "char",  "double", "float",  "int",
                                             "long", "short", "void",   "boolean"};
    size_t dimensions = strspn(text, "[");
    text += dimensions;
    const char *letter = *text ? strchr(letters, *text) : NULL;
    if (letter) {
        buffer_printf(out, "%s", primitives[letter - letters]);
    } else if (*text == 'L' && text[strcspn(text, "; (")] == ';') {
        while (*++text != ';')
            buffer_put_u8(out, *text == '/' ? '.' : *text);
    } else {
        return NULL;
    }
    while (dimensions--)
        buffer_printf(out, "[]");
    return text + 1;
}

bool demangle_java(const char *symbol, struct buffer *out)
{
    const char *method = *symbol == 'L' ? put_java_type(symbol, out) : NULL;
    const char *parenthesis = method ? strchr(method, '(') : NULL;
    if (!parenthesis)
        return false;
    const char *first = parenthesis + 1;
    buffer_printf(out, ".%.*s", (int)(first - method), method);
    const char *text = first;
    while (text && *text != ')') {
        buffer_printf(out, "%s", text == first ? "" : ", ");
        text = put_java_type(text, out);
    }
    buffer_put_u8(out, ')');
    AUTO_BUFFER struct buffer result_type = {0};
    return text && (text = put_java_type(text + 1, &result_type)) && !*text;
}

bool demangle_ocaml(const char *symbol, struct buffer *out)
{
    const char *text = symbol + strnlen(symbol, strlen("caml"));
    if (!has_prefix(symbol, "caml") || !isupper((unsigned char)*text) ||
        (!strstr(text, "__") && !strchr(text, '.')))
        return false;
    while (*text) {
        if (has_prefix(text, "__")) {
            buffer_put_u8(out, '.');
            text += 2;
        } else if (*text == '$' && isxdigit((unsigned char)text[1]) &&
                   isxdigit((unsigned char)text[2])) {
            buffer_put_u8(out, strtoul((char[]){text[1], text[2], 0}, NULL, 16) ?: '?');
            text += 3;
        } else {
            buffer_put_u8(out, *text++);
        }
    }
    return true;
}
