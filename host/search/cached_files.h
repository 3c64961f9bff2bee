/*
 * ELF files in the cache. An entry holds the files of one label, and a file "name" with the path
 * that they were first known by. Each is named for its contents, such as "code" or "symbols+dwarf".
 * A download's name goes on with its source and fingerprint: "code.from-SOURCE-COPY".
 *
 * A device can send anything under any label, so what it sent is offered to no other device.
 */
#pragma once

#include "host/elf/elf_file.h"
#include "shared/base/vector.h"

#define CACHED_NAME_FILE "name"
#define CACHED_DOWNLOAD_MARK ".from-"

struct cached_key {
    const char *kind;
    struct identity_text id;
};

struct cached_key cached_files_key(const struct identity *identity);

/* A debug file with no build ID is known only by the CRC in the link to it. */
struct cached_key cached_files_debuglink_key(uint32_t crc);
struct cached_key cached_files_split_key(uint64_t unit_id);

struct cached_source {
    char text[17];
};

#define CACHED_FROM_SERVER ((struct cached_source){"server"})
struct cached_source cached_source_of_device(const char *device);

/* Adds a file that the user gave. `added` tells whether the cache lacked it. */
struct error *cached_files_put(struct cached_key key, const char *name, struct elf_file *file,
                               bool *added);

/* Links to the file at `path` if it can, and else copies it. `path` may be NULL. */
struct error *cached_files_put_download(const struct identity *identity,
                                        struct cached_source source, const char *name,
                                        struct elf_file *file, const char *path);

/* Calls `visit` with the path of each file of the key that no device sent. */
void cached_files_visit(struct cached_key key, void (*visit)(void *context, const char *path),
                        void *context);

/*
 * The path of the copy that this device sent, or NULL. The caller frees it. Without a fingerprint
 * there is one only if the device has sent no other under that label.
 */
char *cached_files_find_from_device(const struct identity *identity, struct cached_source device);

/* The same for any device, and only by fingerprint. Nothing says that its bytes are right. */
char *cached_files_find_from_any_device(const struct identity *identity);

/* The key for cache_partial_open(), which the caller frees. */
char *cached_files_partial_key(const struct identity *identity, struct cached_source device);
