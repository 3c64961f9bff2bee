/* Samples as the graphical exports show them: as paths of locations. */
#pragma once

#include "host/analysis/path_tree.h"
#include "host/export/export.h"

enum location_kind {
    LOCATION_USER,
    LOCATION_KERNEL,
    LOCATION_JIT,
    LOCATION_INLINED,
    LOCATION_WAIT,
    LOCATION_OTHER,
    LOCATION_KINDS
};

/* It points into itself, so it must not move. */
struct sample_paths {
    struct locations locations;
    struct path_tree tree; /* its labels are locations */
    struct path_grafter grafter;
    uint32_t waits[STATE_COUNT];
};

/* `grain` adds to the functions, and to the lines and inlined frames that the options ask for. */
void sample_paths_init(struct sample_paths *paths, const struct profile *profile,
                       const struct export_options *options, unsigned grain);
void sample_paths_deinit(struct sample_paths *paths);

/* Adds a location that is no code. The name is borrowed. */
uint32_t sample_paths_add_location(struct sample_paths *paths, const char *name);

/* The sample's leaf under `root`: its mark, its stack, and for a wait its state, such as [blocked].
 */
uint32_t sample_paths_place(struct sample_paths *paths, uint32_t root,
                            const struct profile_sample *sample);

enum location_kind sample_paths_kind(const struct sample_paths *paths, uint32_t index);

/* "user", "kernel", "JIT", "inlined", "waiting" or "other". */
const char *location_kind_name(enum location_kind kind);

/* "name", or "name (file.c:12)" if the location has a line. The caller frees it. */
char *sample_paths_name(const struct sample_paths *paths, uint32_t index);
