/*
 * Downloads from debuginfod servers. libdebuginfod, and libcurl with it, is loaded by the first
 * request. It reads $DEBUGINFOD_URLS itself, and asks all the servers there at once.
 */
#pragma once

#include "shared/base/error.h"
#include "shared/model/identity.h"

struct debuginfod;

enum debuginfod_file { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUGINFO };

/*
 * The library takes its settings from the environment alone, so call this while the process has one
 * thread. `urls`, unless NULL, replaces $DEBUGINFOD_URLS.
 */
void debuginfod_configure(const char *urls);

/* Any thread may use it. */
struct debuginfod *debuginfod_create(struct warning_sink warnings);
void debuginfod_destroy(struct debuginfod *debuginfod);

/* Whether there is a server to ask. */
bool debuginfod_is_set(const struct debuginfod *debuginfod);

struct debuginfod_download {
    int fd;      /* -1 if no server has the file */
    char *path;  /* where it lies until debuginfod_download_deinit(), or NULL */
    char *place; /* the URL that it came from, or else what was asked for */

    struct debuginfod *owner;
    struct identity build_id;
};

/*
 * A server that fails costs one warning. Once failures have cost $DEBUGINFOD_TIMEOUT seconds, a
 * lone server is left alone for two minutes, and several get two seconds to answer. Call
 * debuginfod_download_deinit() in any case.
 */
struct error *debuginfod_download(struct debuginfod *debuginfod, enum debuginfod_file file,
                                  const struct identity *build_id, struct debuginfod_download *out);
void debuginfod_download_deinit(struct debuginfod_download *download);
