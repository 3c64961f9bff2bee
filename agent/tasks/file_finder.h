/* Opens the file that a process has mapped, even if its path now leads to another file. */
#pragma once

#include <sys/stat.h>

#include "shared/base/file.h"
#include "shared/model/event.h"

/*
 * Tries the process's own view first, which reaches deleted files, memfds and other mount
 * namespaces, and checks each candidate by build ID or inode. Returns a descriptor, or -1.
 */
int file_finder_open(const struct event *mapping, struct stat *status);

/* Where a file of an OpenHarmony app's bundle lies outside its sandbox, or NULL. To be freed. */
char *file_finder_bundle_path(uint32_t pid, const char *path);

/* Opens a regular file for reading, and never blocks on anything else. */
int file_finder_open_path(const char *path, struct stat *status);

/* A copy, in a memfd, of code that the kernel maps with no file behind it. Or -1. */
int file_finder_copy_image(const struct event *mapping);

/* The mapping's path without the kernel's " (deleted)". The caller frees it. */
char *file_finder_plain_path(const struct map_event *map);
