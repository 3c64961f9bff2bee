/* The unwind opcodes of ARM's exception-handling ABI, in .ARM.exidx and .ARM.extab. */
#pragma once

#include "host/arch/code_path.h"
#include "host/objects/object.h"

/*
 * Undoes on `path` the frame of the function at `address`, and leaves the return address in lr. An
 * entry describes the body of a function, and neither its prologue nor its epilogues. False if
 * there is none, it refuses to unwind, or it is damaged.
 */
bool ehabi_unwind(struct object *object, uint64_t address, struct code_path *path);
