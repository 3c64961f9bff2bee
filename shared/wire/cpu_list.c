#include "shared/wire/cpu_list.h"

#include <ctype.h>

enum { MAX_CPUS = 8192 };

bool cpu_list_parse(const char *text, id_list *cpus)
{
    while (isdigit((unsigned char)*text)) {
        char *end;
        unsigned long first = strtoul(text, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (last < first || last >= MAX_CPUS)
            return false;
        for (unsigned long cpu = first; cpu <= last; cpu++)
            vector_push(cpus, cpu);
        if (*end != ',')
            return !*end;
        text = end + 1;
    }
    return false;
}
