/* The PMUs that sysfs describes, and their events' encodings. `root` is "" except in tests. */
#pragma once

#include "shared/wire/protocol.h"

enum { PMU_CONFIG_WORDS = 3 };

enum pmu_kind {
    PMU_OTHER,
    PMU_CLUSTER,     /* that of one kind of core; a big.LITTLE device has several */
    PMU_DEVICE_WIDE, /* of a shared cache or a bus: it knows no tasks, and is read on few CPUs */
};

struct pmu {
    char *folder;
    const char *name; /* points into `folder` */
    uint32_t type;
    enum pmu_kind kind;
    char *cpus; /* as in "0-3", or NULL for all */
};

typedef VECTOR(struct pmu) pmu_list;

/* Appends them in the order of their names. */
void pmu_list_read(const char *root, pmu_list *pmus);
void pmu_list_deinit(pmu_list *pmus);

/* The first line of events/NAME + `suffix`, or NULL. The caller frees it. */
char *pmu_event_file(const struct pmu *pmu, const char *name, const char *suffix);

/* Sets the bits that terms such as "l1d_cache,long" or "event=0x11,config1=1" stand for. */
struct error *pmu_encode(const struct pmu *pmu, const char *terms,
                         uint64_t config[PMU_CONFIG_WORDS]);
