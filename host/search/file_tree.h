/*
 * The regular files under some folders, by name and by identity. Each index is built when first
 * asked for: names cost a walk, build IDs a page of each file, and code hashes all the code of the
 * files that have no build ID. A zeroed tree is empty. Several threads may look files up at once.
 */
#pragma once

#include <pthread.h>

#include "shared/base/file.h"
#include "shared/base/table.h"
#include "shared/base/vector.h"
#include "shared/model/identity.h"
#include "shared/wire/protocol.h"

struct tree_file {
    char *path;
    const struct tree_file *next_by_name; /* in the order of the walk */
    bool needs_hash;
};

struct tree_match {
    const char *path;
    char *member; /* of the archive at `path`, or NULL */
    struct tree_match *next;
};

struct file_tree {
    pthread_mutex_t lock;
    string_list roots; /* yet to be walked */
    VECTOR(struct tree_file) files;
    struct table by_name, by_identity;
    bool has_names, has_build_ids, has_code_hashes;
};

/*
 * Adds a folder or a file. All calls come before the first look-up. Links to folders are
 * followed, except for those that lead above `root`, and for absolute ones below its top level,
 * which in a device's file system mean the device's root.
 */
void file_tree_add(struct file_tree *tree, const char *root);
void file_tree_deinit(struct file_tree *tree);

/* Fills `files`. A look-up does this by itself. */
void file_tree_walk(struct file_tree *tree);

/*
 * The files whose base name is like that of `path`, disregarding `-` against `_`, the version of a
 * vmlinux, and endings such as .debug and .xz.
 */
const struct tree_file *file_tree_by_name(struct file_tree *tree, const char *path);

/* Compressed files are passed over. A match is a hint, which the caller verifies. */
const struct tree_match *file_tree_by_identity(struct file_tree *tree,
                                               const struct identity *identity);

/* Whether it ends in .ko, compressed or not. */
bool file_tree_is_module_name(const char *path);

/* Visits a file if it is ELF, with a NULL `member`, or else each ELF file that it stores as a zip.
 */
typedef void elf_visitor(void *context, const char *member, const struct file_span *span);
void file_tree_visit_elf(const char *path, elf_visitor *visit, void *context);
