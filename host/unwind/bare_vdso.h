/*
 * Steps out of an ARM64 vDSO whose bytes the host does not have, as with any perf.data. That is
 * possible because the vDSO calls nothing outside itself and keeps frame records.
 */
#pragma once

#include "host/unwind/walk.h"

bool bare_vdso_holds(const struct site *site);

/* The rule of the walk's last frame: its site's own, or else one that is made in `scratch`. */
const struct rule *bare_vdso_rule(const struct walk_input *input, const struct stack_view *stack,
                                  const struct frame_state *state, const struct walk *walk,
                                  struct rule *scratch);
