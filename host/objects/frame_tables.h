/* An object's tables of frames: .eh_frame, .debug_frame and Go's. */
#pragma once

#include "host/elf/fde.h"
#include "host/objects/go_table.h"
#include "host/objects/object.h"

struct frame_tables;

/* False if no entry covers the link-time address. The result is valid as long as the store. */
bool frame_tables_find(struct object *object, uint64_t address, struct fde *out);

/* NULL if the object has none. */
const struct go_table *frame_tables_go(struct object *object);

/* For the object that owns them. */
void frame_tables_destroy(struct frame_tables *tables);
