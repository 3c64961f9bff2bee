/* Samples as the graphical exports show them: as paths of sites. */
#pragma once

#include "host/views/export.h"
#include "host/views/path_tree.h"

enum code_kind {
    CODE_USER,
    CODE_KERNEL,
    CODE_JIT,
    CODE_INLINED,
    CODE_WAIT,
    CODE_OTHER,
    CODE_KINDS
};

/* It points into itself, so it must not move. */
struct sample_paths {
    struct sites sites;
    struct path_tree tree; /* its labels are sites */
    struct path_grafter grafter;
    uint32_t waits[STATE_COUNT];
};

/* `grain` adds to the functions, and to the lines and inlined frames that the options ask for. */
void sample_paths_init(struct sample_paths *paths, const struct profile *profile,
                       const struct export_options *options, unsigned grain);
void sample_paths_deinit(struct sample_paths *paths);

/* Adds a site that is no code. The name is borrowed. */
uint32_t sample_paths_add_site(struct sample_paths *paths, const char *name);

/* The sample's leaf under `root`: its mark, its stack, and for a wait [blocked] or [runnable]. */
uint32_t sample_paths_place(struct sample_paths *paths, uint32_t root,
                            const struct profile_sample *sample);

enum code_kind sample_paths_kind(const struct sample_paths *paths, uint32_t index);

/* "user", "kernel", "JIT", "inlined", "waiting" or "other". */
const char *code_kind_name(enum code_kind kind);

/* "name", or "name (file.c:12)" if the site has a line. The caller frees it. */
char *sample_paths_name(const struct sample_paths *paths, uint32_t index);
