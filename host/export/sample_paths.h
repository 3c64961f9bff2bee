/* Samples as the graphical exports show them: as paths of spots. */
#pragma once

#include "host/analysis/path_tree.h"
#include "host/export/export.h"

enum spot_kind {
    SPOT_USER,
    SPOT_KERNEL,
    SPOT_JIT,
    SPOT_INLINED,
    SPOT_WAIT,
    SPOT_OTHER,
    SPOT_KINDS
};

/* It points into itself, so it must not move. */
struct sample_paths {
    struct spots spots;
    struct path_tree tree; /* its labels are spots */
    struct path_grafter grafter;
    uint32_t waits[STATE_COUNT];
};

/* `grain` adds to the functions, and to the lines and inlined frames that the options ask for. */
void sample_paths_init(struct sample_paths *paths, const struct profile *profile,
                       const struct export_options *options, unsigned grain);
void sample_paths_deinit(struct sample_paths *paths);

/* Adds a spot that is no code. The name is borrowed. */
uint32_t sample_paths_add_spot(struct sample_paths *paths, const char *name);

/* The sample's leaf under `root`: its mark, its stack, and for a wait its state, such as [blocked].
 */
uint32_t sample_paths_place(struct sample_paths *paths, uint32_t root,
                            const struct profile_sample *sample);

enum spot_kind sample_paths_kind(const struct sample_paths *paths, uint32_t index);

/* "user", "kernel", "JIT", "inlined", "waiting" or "other". */
const char *spot_kind_name(enum spot_kind kind);

/* "name", or "name (file.c:12)" if the spot has a line. The caller frees it. */
char *sample_paths_name(const struct sample_paths *paths, uint32_t index);
