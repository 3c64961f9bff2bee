/* The one way in which the host starts another program. */
#pragma once

#include <sys/types.h>

#include "shared/base/error.h"

/* Ctrl-C on the terminal reaches only the first kind. */
enum process_kind {
    PROCESS_FOREGROUND,  /* shares our terminal, and ignores the signals that we ignore */
    PROCESS_ON_TERMINAL, /* outlives this process, and may ask for a password */
    PROCESS_DETACHED,    /* outlives this process, and leads a session of its own */
    PROCESS_BOUND,       /* likewise leads a session, but dies with this thread */
};

struct process_options {
    char *const *arguments; /* ends with NULL; the first is looked for on the PATH */
    enum process_kind kind;
    int streams[3]; /* our descriptors that become its standard input, output and error */
    int kept[2];    /* further ones that stay open under their numbers, or 0 */
};

/* Returns once the program runs, or with the errno that prevented it. The caller reaps `*pid`. */
struct error *process_start(const struct process_options *options, pid_t *pid);
