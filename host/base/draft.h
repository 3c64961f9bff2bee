/*
 * A new file that gets its name only when it is ready, and then replaces any other atomically.
 * Where the file system allows, it has no name until then, so a killed process leaves nothing
 * behind. These functions leave the cause of a failure in errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct draft {
    int fd;          /* for reading and appending; it stays open once published */
    char *temporary; /* its name meanwhile, if it needs one */
};

#define DRAFT_NONE ((struct draft){.fd = -1})

/* Opens the draft in the folder of `path`. Call draft_deinit() whether or not this succeeds. */
bool draft_open(struct draft *draft, const char *path, mode_t mode);

bool draft_publish(struct draft *draft, const char *path);

/* The same, but it fails if the name is taken, or if the file system cannot tell in one step. */
bool draft_publish_new(struct draft *draft, const char *path);

/* Opens the folder that holds `path`: a new name is on the disk once that has been synced. */
int draft_open_folder(const char *path);

/* Removes the file unless it was published. */
void draft_deinit(struct draft *draft);
