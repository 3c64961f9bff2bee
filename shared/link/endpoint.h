/* "HOST:PORT" and "[IPV6]:PORT". */
#pragma once

#include <sys/socket.h>

#include "shared/base/error.h"

/* The caller frees `*host`, which may be empty. Without `default_port`, the port is required. */
struct error *endpoint_parse(const char *text, int default_port, char **host, int *port);

/* For a static program, which cannot resolve names. An empty host means every address. */
struct error *endpoint_parse_numeric(const char *text, struct sockaddr_storage *address);

/* The caller frees it. */
char *endpoint_format(const struct sockaddr_storage *address);
