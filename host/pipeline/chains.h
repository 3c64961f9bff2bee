/* Stacks that come as lists of addresses, from the kernel or from a recorder's own unwinder. */
#pragma once

#include "host/pipeline/frames.h"
#include "host/unwind/walk.h"

/* Walks the user chain of a sample that has no snapshot. It sets the scope's architecture. */
void chains_walk_user(struct walk_input *input, enum arch kernel, struct frames *frames,
                      struct walk *walk);

enum kernel_role { KERNEL_UNASKED, KERNEL_PLAIN, KERNEL_INTERRUPT_ENTRY, KERNEL_ENDS_PROGRAM };

/* The kernel's part of one sample, with what HongMeng's services ran. A zeroed one is empty. */
struct kernel_chain {
    VECTOR(uint32_t) frames; /* leaf first */
    bool ends_program;       /* the thread is in exit or exec, where its memory is taken away */
    VECTOR(uint8_t) roles;   /* enum kernel_role, for each frame of the profile */
};

void kernel_chain_deinit(struct kernel_chain *chain);

/* Replaces the chain with that of a sample. */
void kernel_chain_read(struct kernel_chain *chain, struct frames *frames, struct tasks *tasks,
                       struct sites *sites, const struct event *event);

/* Puts it on top of `stack`. */
uint32_t kernel_chain_add(const struct kernel_chain *chain, struct profile *profile,
                          uint32_t stack);
