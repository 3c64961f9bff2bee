/* Selects samples by the named markers that were set during a recording. */
#pragma once

#include "host/profile/filter.h"

/*
 * Keeps the samples that one of `patterns` covers. "NAME" covers all from each marker of that name
 * to the next marker, and "FROM,TO" all from each FROM to the next TO; either runs to the end if
 * there is none. Sets `matched[i]` if pattern i found its markers.
 */
void profile_keep_marked(struct profile *profile, const name_list *patterns, bool *matched);
