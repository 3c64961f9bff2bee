/*
 * Matches a file of which a recording has no identity: by its path under each root, then by its
 * base name. The object takes on the identity of what is found, and is marked as unverified.
 */
#pragma once

#include "host/objects/object_private.h"

void by_path_match(struct object *object);
