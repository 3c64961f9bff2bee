/* A copy of /proc/kallsyms that the user or a recorder made. */
#pragma once

#include "host/base/string_pool.h"
#include "host/tasks/kernel_symbols.h"

/* In such a copy, or among the maps of a perf.data. Devices have a few hundred. */
enum { KERNEL_MAX_MODULES = 4096 };

struct kallsyms_module {
    const char *name;
    struct kernel_symbols table;
};

struct kallsyms_file {
    struct kernel_symbols core;
    VECTOR(struct kallsyms_module) modules;
    struct string_pool names;
};

/* Fills a zeroed struct, which is to be released whether or not this succeeds. */
struct error *kallsyms_file_read(struct kallsyms_file *file, const char *path);
void kallsyms_file_deinit(struct kallsyms_file *file);
