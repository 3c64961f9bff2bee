/* Opens a file as an object, and looks for no other. A failure ends the program. */
#pragma once

#include "host/elf/elf_file.h"
#include "host/objects/object_store.h"
#include "tests/tools/tool.h"

static inline struct object_store *lone_store_create(void)
{
    static const struct object_search search = {0};
    struct object_store *store = NULL;
    tool_check(object_store_create(&search, &store));
    return store;
}

static inline struct object *lone_object_open(struct object_store *store, const char *path)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    tool_check(error_prefix(elf_file_open(path, &file), "cannot read %s", path));
    return object_store_add_lone_image(store, path, file->bytes, file->size);
}
