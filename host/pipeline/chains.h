/* Stacks that come as lists of addresses, from the kernel or from a recorder's own unwinder. */
#pragma once

#include "host/pipeline/frames.h"
#include "host/unwind/walk.h"

/* Walks the user chain of a sample that has no snapshot. It sets the scope's architecture. */
void chains_walk_user(struct walk_input *input, enum arch kernel, struct frames *frames,
                      struct walk *walk);

/* Puts a sample's kernel chain, with the parts that HongMeng's services ran, on top of `stack`. */
uint32_t chains_add_kernel(struct frames *frames, struct tasks *tasks, struct sites *sites,
                           const struct event *event, uint32_t stack);
