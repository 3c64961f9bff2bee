/* Finds tables through the program headers, which every loadable file keeps. */
#pragma once

#include "host/objects/object.h"
#include "shared/base/cursor.h"

/* The loaded bytes of the first segment of a type; none if there is no such segment. */
struct cursor segment_find(struct object *object, uint32_t type, uint64_t *address);
