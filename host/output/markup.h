/* Text from a device inside XML, Markdown and streamed JSON. It is made safe first: see text.h. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* For element content and for quoted attributes. */
void xml_write(FILE *out, const char *text);

/* As plain text in GitHub's Markdown. */
void markdown_write(FILE *out, const char *text);

/* As a code span, which may stand in a table's cell. */
void markdown_write_code(FILE *out, const char *text);

/* With its quotes. The caller frees it. */
char *json_quote(const char *text);
void json_write_string(FILE *out, const char *text);

/* For the millions of numbers of a large export, where fprintf() would take most of the time. */
void json_write_uint(FILE *out, uint64_t number);
