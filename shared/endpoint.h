/* "HOST:PORT" and "[IPV6]:PORT". */
#pragma once

#include "shared/error.h"

/* The caller frees `*host`, which may be empty. Without `default_port`, the port is required. */
struct error *endpoint_parse(const char *text, int default_port, char **host, int *port);
