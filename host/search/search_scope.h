/* What one job's searches have in common: where to look, and what has been said already. */
#pragma once

#include "host/base/string_pool.h"
#include "host/search/search_pool.h"
#include "shared/model/arch.h"

/* An ELF file that came with the recording. */
struct recorded_image {
    const char *path;
    struct identity label;
    struct buffer bytes; /* perhaps compressed */
};

/* Where an imported recording was made, as far as it says. */
struct recording_origin {
    enum arch arch;
    bool may_be_here; /* it names this machine, or none */
};

/* One thread at a time may use a scope. */
struct search_scope {
    struct object_search search;
    struct search_pool *pool;
    struct search_trees *trees;
    size_t copy_size; /* larger files are mapped */
    struct recording_origin origin;
    VECTOR(struct recorded_image) images;
    struct string_pool strings;
    struct table warned; /* subjects, as numbers in `strings` */
};

/* Fails if a named folder or file cannot be read, and then there is nothing to release. */
struct error *search_scope_init(struct search_scope *scope, const struct object_search *search);
void search_scope_deinit(struct search_scope *scope);

/* Warns, unless the scope already has about that subject. */
void search_scope_warn(struct search_scope *scope, const char *subject, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The files under the --symbols argument of that index. */
static inline struct file_tree *search_scope_tree(struct search_scope *scope, size_t index)
{
    return &scope->trees->symbols[index];
}
