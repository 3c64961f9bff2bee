/* The loaded kernel modules, followed through /proc/modules and /sys/module. */
#pragma once

#include "shared/wire/kernel_fact.h"

struct module {
    struct kernel_code_fact fact; /* without its sections */
    bool has_symbols;             /* the host has its part of kallsyms */
    bool listed;
};

/* Zero it, and set `root` and `next_id`, which are borrowed. */
struct module_list {
    const char *root;
    uint64_t *next_id;
    VECTOR(struct module) modules;
    struct buffer text; /* of /proc/modules, as last read */
    uint64_t seen_at;   /* when every one of `modules` was last known to be there */
    uint64_t alone_at;  /* when no other was last known to be there */
    uint64_t changes;   /* grows whenever the kernel's own list is seen to change */
};

void module_list_deinit(struct module_list *list);

/*
 * Reports the modules that were loaded or unloaded. With `suspicious`, it reads the build IDs
 * again, to catch a module that was replaced by one of the same name, size and address.
 */
void module_list_scan(struct module_list *list, bool suspicious, const struct fact_sink *sink);

struct module *module_list_find(const struct module_list *list, const char *name);

/* The build ID among the notes in a sysfs file. */
struct identity sysfs_build_id(const char *root, const char *path);
