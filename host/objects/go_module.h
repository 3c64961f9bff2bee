/*
 * Finds the runtime's record of a Go program (moduledata, in Go's src/runtime/symtab.go), which
 * says where its table and its code are. No symbol is needed, and no section of the table's own:
 * an external linker may have merged that into another.
 */
#pragma once

#include "host/objects/object.h"
#include "shared/base/vector.h"

#define GO_BUILD_INFO_MAGIC "\xff Go buildinf:"
#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

/* The table counts code from 0. An external linker puts stubs between the parts of a large one. */
struct go_text {
    uint64_t offset, size, address;
};

/* Link-time addresses. */
struct go_module {
    uint64_t table, function_data;
    VECTOR(struct go_text) texts; /* by address */
};

/* Fills a zeroed module. False unless the object holds code of Go 1.18 or later. */
bool go_module_find(struct object *object, struct go_module *out);
