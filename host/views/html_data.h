/*
 * A profile as the HTML page holds it. viewer/profile.js is the reader, and the two always travel
 * together, so the layout is free to change:
 *
 *   u32 size, JSON   the facts of `info --json`, remedies, and the tables that the rest refers to
 *   varints          for each node but the root, in preorder: how many nodes end before it
 *   varints          for each of them: 0 for a line that is new under its parent's line, or else
 *                    which of the lines seen there it is, from 1
 *   varints          for each such 0, the line
 *   varints          for each sample, series by series: microseconds since the one before
 *   varints          the same for the period, as a zigzag difference
 *   varints          the same for the node
 *   varints          for each sample of a blocked series: 1 + the waker's thread, or 0
 *
 * A series is the samples of one event, thread and state. What no sample uses is left out.
 */
#pragma once

#include "host/profile/profile.h"
#include "shared/buffer.h"

void html_data_encode(const struct profile *profile, bool inlined, struct buffer *out);
