#include "shared/link/endpoint.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <uv.h>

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

struct error *endpoint_parse_numeric(const char *text, struct sockaddr_storage *address)
{
    AUTO_FREE char *host = NULL;
    int port = 0;
    TRY(endpoint_parse(text, 0, &host, &port));
    const char *numbers = !*host ? "0.0.0.0" : !strcmp(host, "localhost") ? "127.0.0.1" : host;
    if (uv_ip4_addr(numbers, port, (struct sockaddr_in *)address) &&
        uv_ip6_addr(numbers, port, (struct sockaddr_in6 *)address))
        return error_create("\"%s\" is not a numeric address; write one such as 192.0.2.7", host);
    return NULL;
}

char *endpoint_format(const struct sockaddr_storage *address)
{
    char host[INET6_ADDRSTRLEN] = "";
    uv_ip_name((const struct sockaddr *)address, host, sizeof(host));
    if (address->ss_family == AF_INET6)
        return must_format("[%s]:%u", host,
                           ntohs(((const struct sockaddr_in6 *)address)->sin6_port));
    return must_format("%s:%u", host, ntohs(((const struct sockaddr_in *)address)->sin_port));
}
