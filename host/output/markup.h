/* Text from a device inside XML and Markdown. It is made safe first: see text.h. */
#pragma once

#include <stdio.h>

/* For element content and for quoted attributes. */
void xml_write(FILE *out, const char *text);

/* As plain text in GitHub's Markdown. */
void markdown_write(FILE *out, const char *text);

/* As a code span, which may stand in a table's cell. */
void markdown_write_code(FILE *out, const char *text);
