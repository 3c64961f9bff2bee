#include "shared/endpoint.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct error *endpoint_parse(const char *text, int default_port, char **host, int *port)
{
    bool bracketed = *text == '[';
    size_t length = strcspn(text + bracketed, bracketed ? "]" : ":");
    const char *rest = text + bracketed + length;
    bool valid = !bracketed || *rest++ == ']';

    long number = default_port;
    if (valid && (*rest || !default_port)) {
        char *end;
        valid = *rest == ':' && isdigit((unsigned char)rest[1]) &&
                (number = strtol(rest + 1, &end, 10)) <= UINT16_MAX && !*end;
    }
    if (!valid)
        return error_create("\"%s\" is not an address and a port; write HOST:PORT or [IPV6]:PORT",
                            text);
    *host = must_strndup(text + bracketed, length);
    *port = number;
    return NULL;
}
