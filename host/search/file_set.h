/* The files that have been found for one identity, and the state of the search for more. */
#pragma once

#include "host/search/search_scope.h"

/* Where the host looked, for `farstack info`. */
struct object_lookup {
    const char *place;   /* a path or a URL, or "the device" */
    const char *outcome; /* "used for code and names", "refused: build ID 12ab, not 34cd" */
};

/* What a mapping shows of its file besides the path. */
struct map_hint {
    uint64_t inode; /* or 0 */
    bool is_low;    /* it lies below 4 GiB */
};

/* A verified file, on loan from the pool. */
struct held_file {
    struct parsed_file *parsed;
    const char *place;
    unsigned contents; /* the file's, less what turned out to be unreadable */
    bool is_inner;     /* it is the .gnu_debugdata of another, which owns it */
    bool is_linked;    /* its DWARF has been given its dwz file, if it needs one */
};

struct file_set {
    struct search_scope *scope;
    struct identity identity;
    const char *path;
    const char *other_path; /* another that the recording gives for this identity, or NULL */
    bool is_supplement;     /* a dwz file, which no device has */
    bool awaits_match, unverified;
    struct map_hint hint;

    VECTOR(struct held_file) files;
    struct elf_file *code; /* or NULL */
    const char *debuglink; /* or NULL */
    uint32_t debuglink_crc;

    unsigned sought;        /* the contents for which the search has run to its end */
    unsigned servers_asked; /* a bit for each enum debuginfod_file */
    bool device_asked, has_device_copy;
    struct table tried; /* files, by inode */
    size_t images_tried;
    unsigned sightings; /* how often a place has had a candidate, good or bad */
    VECTOR(struct object_lookup) lookups;
    const char *namesake_warning; /* held back, in case the right file turns up too */
};

void file_set_deinit(struct file_set *set);

/* The union over its files. */
unsigned file_set_contents(const struct file_set *set);

/* Adds a line to the lookups, unless it is there. */
void file_set_log(struct file_set *set, const char *place, const char *format, ...)
    PRINTF_LIKE(3, 4);
