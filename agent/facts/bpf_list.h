/*
 * Follows the compiled BPF programs through bpf(2), because perf records cover only those that
 * sampled tasks load. It needs CAP_SYS_ADMIN and Linux 4.18, and otherwise reports nothing.
 */
#pragma once

#include "shared/wire/kernel_fact.h"

struct bpf_program {
    uint32_t id;         /* the kernel's */
    uint32_t functions;  /* how many facts told of it */
    uint64_t first_fact; /* their ids follow from this one */
};

/* Zero it, and set `next_id`, which is borrowed. */
struct bpf_list {
    uint64_t *next_id;
    VECTOR(struct bpf_program) programs; /* by id */
    uint64_t seen_at;
    bool denied;
};

void bpf_list_deinit(struct bpf_list *list);

/* Reports the programs that were loaded or unloaded since the last scan. */
void bpf_list_scan(struct bpf_list *list, const struct fact_sink *sink);
