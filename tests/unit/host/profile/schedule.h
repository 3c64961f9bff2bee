/* Scheduler records for tests. Times are in milliseconds. */
#pragma once

#include "tests/unit/host/profile/builder.h"

#define MS UINT64_C(1000000)

static inline void build_record(struct profile *profile, uint64_t time, enum sched_kind kind,
                                uint32_t tid, uint16_t cpu, uint64_t value)
{
    sched_add(&profile->sched, (struct profile_sched_record){time * MS, value, tid, cpu, kind});
}
