/*
 * Where a file's code is lost, a new walk reaches neither its addresses nor its callers, and those
 * frames come from the stored profile. The symbol files of this run may still name them better.
 */
#pragma once

#include "host/objects/object_store.h"
#include "host/profile/profile.h"

/* Comes after keep_best(). `walked` is how many frames the profile had before that. */
void kept_names_improve(struct profile *profile, size_t walked, struct object_store *store,
                        bool lines);
