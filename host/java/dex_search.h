/* Finds the bytes of a dex or vdex file: on the host, in the cache, or on the device. */
#pragma once

#include "host/search/file_set.h"

/* What one job's searches share. A zeroed one is ready. */
struct dex_search {
    bool has_listed;
    struct table listed; /* by identity, the files under --symbols that hold bytecode */
};

void dex_search_deinit(struct dex_search *search);

/* Fills `out`, which is empty at first, and logs in `wanted` where it has looked. */
bool dex_search_find(struct dex_search *search, struct file_set *wanted, struct buffer *out);
