/*
 * ART's interpreters mark their frames in their CFI, with the register that points at the bytecode
 * being run. A walk notes that place, and at its end puts it in the stead of the interpreter's
 * frame.
 */
#pragma once

#include "host/unwind/cfi_row.h"
#include "host/unwind/walk.h"

/* Moves the row's marker, if it has one, into the rule. */
void dex_marker_take(const struct fde *fde, struct cfi_row *row, struct rule *rule);

/* For the walk's last frame, whose rule has a marker, and whose registers `state` has. */
void dex_marker_follow(const struct walk_input *input, struct frame_state *state,
                       struct walk *walk);

void dex_marker_replace_frames(struct walk *walk);
