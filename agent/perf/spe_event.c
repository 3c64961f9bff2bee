#include "agent/perf/spe_event.h"

#include <sys/param.h>

#include "agent/system/proc.h"
#include "shared/base/affix.h"
#include "shared/wire/cpu_list.h"

/* PMSIRR_EL1 holds bits 8 to 31 of the period. */
enum { PERIOD_STEP = 256 };
static const uint64_t max_period = UINT32_MAX - (PERIOD_STEP - 1);

static const char alias[] = "arm_spe";

bool spe_event_is_named(const char *name)
{
    if (!has_prefix(name, alias))
        return false;
    const char *rest = name + strlen(alias);
    return !*rest || (*rest == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static struct error *add_pmu(struct event_spec *spec, const struct pmu *pmu, const char *terms)
{
    struct event_encoding encoding = {.type = pmu->type};
    TRY(pmu_encode(pmu, "ts_enable,jitter", encoding.config));
    if (*terms)
        TRY(pmu_encode(pmu, terms, encoding.config));
    AUTO_FREE char *path = must_format("%s/caps/min_interval", pmu->folder);
    uint64_t least = proc_read_number(path, PERIOD_STEP);
    spec->spe_min_period = MAX(spec->spe_min_period, MAX(least, PERIOD_STEP));
    if (!pmu->cpus || cpu_list_parse(pmu->cpus, &encoding.cpus))
        vector_push(&spec->encodings, encoding);
    else
        vector_deinit(&encoding.cpus);
    return NULL;
}

struct error *spe_event_parse(struct event_spec *spec, const pmu_list *pmus, const char *name,
                              const char *terms)
{
    bool has_any = false;
    vector_for_each (pmu, pmus) {
        if (!spe_event_is_named(pmu->name))
            continue;
        has_any = true;
        if (!strcmp(name, alias) || !strcmp(name, pmu->name))
            TRY(add_pmu(spec, pmu, terms));
    }
    if (has_any)
        return NULL;
    return error_create(
        "this device offers no Arm SPE, which takes a core that has it, firmware that describes "
        "it and no hypervisor in between; on such a device run `modprobe arm_spe_pmu` and boot "
        "with kpti=off, and elsewhere sample an event such as cache-misses");
}

uint64_t spe_event_period(const struct event_spec *spec, uint64_t wanted)
{
    uint64_t period = MAX(wanted ?: SPE_DEFAULT_PERIOD, spec->spe_min_period);
    return MIN(period, max_period) / PERIOD_STEP * PERIOD_STEP;
}
