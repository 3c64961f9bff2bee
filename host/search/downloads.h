/* The places that a search has to download from. What proves right goes into the cache. */
#pragma once

#include "host/search/file_set.h"

void downloads_try_servers(struct file_set *set, enum debuginfod_file file);

/*
 * The file goes to disk as it comes. If another device has sent one with this fingerprint, or an
 * earlier run got a part of it, the device has only to vouch for those bytes.
 */
void downloads_try_device(struct file_set *set);
