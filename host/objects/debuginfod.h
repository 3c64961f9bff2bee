/*
 * Downloads from debuginfod servers. libdebuginfod, and libcurl with it, is loaded by the first
 * request. It takes its settings from the environment alone, which is changed during a request.
 * So the requests of several threads take turns.
 */
#pragma once

#include "shared/base/error.h"
#include "shared/model/identity.h"

struct debuginfod;

enum debuginfod_file { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUGINFO };

/* `urls` is separated by spaces; NULL stands for $DEBUGINFOD_URLS. There may be no server. */
struct debuginfod *debuginfod_create(const char *urls, struct warning_sink warnings);
void debuginfod_destroy(struct debuginfod *debuginfod);

/* NULL past the last server. */
const char *debuginfod_server_url(const struct debuginfod *debuginfod, size_t server);

/*
 * Yields a descriptor, or -1 if the server has no such file. A server that cannot be reached, or
 * stalls for $DEBUGINFOD_TIMEOUT seconds, costs one warning, and from then on fails at once.
 */
struct error *debuginfod_download(struct debuginfod *debuginfod, size_t server,
                                  enum debuginfod_file file, const struct identity *build_id,
                                  int *fd);
