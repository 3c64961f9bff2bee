/* Finds the FDE of an address, in an object's .eh_frame or else its .debug_frame. */
#pragma once

#include "host/objects/fde.h"
#include "host/objects/object.h"

struct frame_tables;

/* False if no entry covers the link-time address. The result is valid as long as the store. */
bool frame_tables_find(struct object *object, uint64_t address, struct fde *out);

/* For the object that owns them. */
void frame_tables_destroy(struct frame_tables *tables);
