/* What a perf.data says about files, by path: build IDs and embedded symbols. Zeroed, it is empty.
 */
#pragma once

#include "host/base/string_pool.h"
#include "shared/wire/symbols_fact.h"

#define RECORDED_KERNEL "[kernel.kallsyms]"

enum symbol_space {
    SPACE_LINKED,    /* link time; `text_address` lies at `text_offset` in the file */
    SPACE_MAP_START, /* link time; the page of `text_address` is where the mapping starts */
    SPACE_FILE,      /* offsets in a file that is mapped as data, such as DEX */
    SPACE_RUNTIME,   /* as they were in memory */
    SPACE_IN_MODULE, /* link time; `text_address` lies `text_offset` into the module's memory */
};

struct recorded_file {
    const char *path;
    struct identity identity;
    enum symbol_space space;
    uint64_t text_address, text_offset;
    bool open_ended; /* a symbol without a size reaches to the next one */
    VECTOR(struct listed_symbol) symbols;
};

struct recorded_files {
    struct string_pool strings;
    struct table by_path, by_module;
};

void recorded_files_deinit(struct recorded_files *files);

/* Creates the file's entry if there is none. It lives as long as the table. */
struct recorded_file *recorded_files_get(struct recorded_files *files, const char *path);

/* By the name that recorded_module_name() gives, or NULL. */
struct recorded_file *recorded_files_module(struct recorded_files *files, const char *name);

void recorded_files_add_symbol(struct recorded_files *files, struct recorded_file *file,
                               struct listed_symbol symbol);

/* Takes a run of perf's BUILD_ID records, each with its header. */
void recorded_files_add_build_ids(struct recorded_files *files, struct cursor records);

/*
 * Sends the file's symbols as `list`, moved by `shift`, and none past `end`. With `thumb`, the
 * lowest bit of an address is a mode.
 */
void recorded_file_send(struct recorded_file *file, struct symbols_fact list, uint64_t shift,
                        uint64_t end, bool thumb, const struct fact_sink *sink);

/* "/lib/modules/a-b.ko.xz" and "[a_b]" are both "a_b". The caller frees it. */
char *recorded_module_name(const char *path);
