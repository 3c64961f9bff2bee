/*
 * ELF files in the cache. An entry holds the files of one key, each named for its contents, such
 * as "code" or "symbols+dwarf", and a file "name" with the path that they were first known by.
 */
#pragma once

#include "host/objects/elf_file.h"
#include "shared/base/vector.h"

#define CACHED_NAME_FILE "name"

struct cached_key {
    const char *kind;
    struct identity_text id;
};

struct cached_key cached_files_key(const struct identity *identity);

/* A debug file with no build ID is known only by the CRC in the link to it. */
struct cached_key cached_files_debuglink_key(uint32_t crc);
struct cached_key cached_files_split_key(uint64_t unit_id);

/* `added`, unless NULL, tells whether the cache lacked the file. */
struct error *cached_files_put(struct cached_key key, const char *name, const struct elf_file *file,
                               bool *added);

/* Calls `visit` with the path of each file of the key. */
void cached_files_visit(struct cached_key key, void (*visit)(void *context, const char *path),
                        void *context);
