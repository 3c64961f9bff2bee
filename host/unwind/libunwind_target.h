/* One sample as the remote process that libunwind's accessors look into. */
#pragma once

#include "host/objects/object.h"
#include "host/unwind/frame_state.h"
#include "host/unwind/libunwind_library.h"

/* The argument of the accessors. */
struct libunwind_target {
    const struct libunwind_library *library;
    const struct registers *registers;
    struct stack_view stack;

    /* The rest is about the frame that is being stepped out of. */
    struct object *object; /* or NULL */
    uint64_t bias;         /* run-time less link-time addresses */
    uint32_t reads;
    /*
     * Why something that libunwind read was not there, or STACK_GOES_ON. A withheld word reads as
     * zero, since libunwind also reads words that it has no use for.
     */
    enum stack_end missed;
};

/* Takes a struct libunwind_target as its argument. NULL on failure. */
unw_addr_space_t libunwind_target_create_space(const struct libunwind_library *library);

/* Comes before each call that makes libunwind look at a frame. */
void libunwind_target_enter(struct libunwind_target *target, struct object *object, uint64_t bias);
