/*
 * The compiled BPF programs, followed through bpf(2). That takes CAP_SYS_ADMIN and Linux 4.18;
 * without them nothing is reported. Perf records would tell only of the sampled tasks' own loads.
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

/* Reports what came and went. */
void bpf_list_scan(struct bpf_list *list, const struct fact_sink *sink);
