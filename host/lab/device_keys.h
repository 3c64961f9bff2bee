/* The keys of a lab's devices. A key's name is its device's, and names that device's folder. */
#pragma once

#include "shared/base/vector.h"
#include "shared/link/key.h"

typedef VECTOR(struct key) key_list;

/* Adds a key file, or each *.key of a folder. No two may have one name. */
struct error *device_keys_add(key_list *keys, const char *path);
