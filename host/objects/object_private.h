/* The insides of objects and their store, for this folder alone. */
#pragma once

#include "host/base/string_pool.h"
#include "host/objects/dwarf_image.h"
#include "host/objects/file_tree.h"
#include "host/objects/object_store.h"

/* A verified file of an object. */
struct object_file {
    struct elf_file *file;
    const char *place;
    unsigned contents; /* the file's, less what turned out to be unreadable */
    struct dwarf_image debug;
};

struct object {
    struct object_store *store;
    struct object *next_with_key;
    uint32_t index;
    struct identity identity;
    const char *path;
    bool is_supplement; /* a dwz file, which no device has */
    bool awaits_match, unverified;
    struct map_hint hint;

    VECTOR(struct object_file *) files;
    struct elf_file *code;
    VECTOR(GElf_Phdr) segments;        /* the PT_LOADs of `code` */
    struct frame_tables *frame_tables; /* NULL until an entry is asked for */
    VECTOR(Elf *) symbol_files;
    const char *debuglink; /* or NULL */
    uint32_t debuglink_crc;

    unsigned sought;        /* the contents for which the search has run to its end */
    unsigned servers_asked; /* a bit for each enum debuginfod_file */
    bool device_asked, code_is_cached;
    struct table tried; /* files, by inode */
    unsigned sightings; /* how often a place has had a candidate, good or bad */
    VECTOR(struct object_lookup) lookups;
    const char *namesake_warning; /* held back, in case the right file turns up too */
};

/* A --symbols argument, or the kernel's folders under a root. Walked on first use. */
struct search_folder {
    struct file_tree tree;
    bool walked;
};

struct object_store {
    struct object_search search;
    struct recording_origin origin;
    VECTOR(struct object *) objects;
    uint32_t next_index;
    struct table by_identity, supplements;
    struct string_pool strings;
    struct table warned; /* subjects, as pointers into `strings` */

    struct search_folder *symbol_folders;
    struct search_folder sysroot_kernels, local_kernels;
    struct debuginfod *debuginfod;
};

/* The union over the object's files. */
unsigned object_contents(const struct object *object);

/* Adds a line to object_lookups(), unless it is there. */
void object_log(struct object *object, const char *place, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Warns, unless the store already has about that subject. */
void object_store_warn(struct object_store *store, const char *subject, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The dwz file of that build ID, as an object that only this folder sees. */
struct object *object_store_supplement(struct object_store *store, const struct identity *identity,
                                       const char *path);

void object_destroy(struct object *object);
