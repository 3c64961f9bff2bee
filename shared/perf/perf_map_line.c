#include "shared/perf/perf_map_line.h"

#include <ctype.h>
#include <stdlib.h>

#include "shared/base/affix.h"

static bool parse_number(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t");
    *number = strtoull(start, text, 16);
    return isxdigit((unsigned char)*start) && isblank((unsigned char)**text);
}

bool perf_map_line_parse(char *line, uint64_t *start, uint64_t *size, const char **name)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    line += has_prefix(line, byte_order_mark) ? strlen(byte_order_mark) : 0;
    line[strcspn(line, "\r")] = 0;
    *name = NULL;
    if (!line[strspn(line, " \t")])
        return true;
    if (!parse_number(&line, start) || !parse_number(&line, size))
        return false;
    *name = line + strspn(line, " \t");
    return true;
}
