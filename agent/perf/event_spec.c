#include "agent/perf/event_spec.h"

#include "agent/perf/arm_events.h"
#include "agent/perf/spe_event.h"
#include "agent/system/id_list.h"
#include "agent/system/machine.h"
#include "agent/system/tracefs.h"
#include "shared/base/affix.h"
#include "shared/wire/cpu_list.h"

/* These tables are in the order of the kernel's enums. */
static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};
static const char *const software_names[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults",
};
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const cache_accesses[] = {"loads",        "load-misses", "stores",
                                             "store-misses", "prefetches",  "prefetch-misses"};

static const char *const synonyms[][2] = {
    {"cpu-cycles", "cycles"},   {"branch-instructions", "branches"}, {"faults", "page-faults"},
    {"cs", "context-switches"}, {"migrations", "cpu-migrations"},
};

void event_spec_generic_names(uint32_t type, string_list *names)
{
    for (size_t i = 0; type == PERF_TYPE_HARDWARE && i < ARRAY_SIZE(hardware_names); i++)
        vector_push(names, must_strdup(hardware_names[i]));
    for (size_t i = 0; type == PERF_TYPE_SOFTWARE && i < ARRAY_SIZE(software_names); i++)
        vector_push(names, must_strdup(software_names[i]));
    for (size_t i = 0; type == PERF_TYPE_HW_CACHE && i < ARRAY_SIZE(caches); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(cache_accesses); j++)
            vector_push(names, must_format("%s-%s", caches[i], cache_accesses[j]));
    }
}

static uint64_t cache_config(size_t index)
{
    size_t cache = index / ARRAY_SIZE(cache_accesses), access = index % ARRAY_SIZE(cache_accesses);
    return cache | access / 2 << 8 | access % 2 << 16;
}

static bool find_generic(const char *name, struct event_encoding *out)
{
    static const uint32_t types[] = {PERF_TYPE_HARDWARE, PERF_TYPE_SOFTWARE, PERF_TYPE_HW_CACHE};
    if (!strcmp(name, DUMMY_EVENT_NAME)) {
        *out = (struct event_encoding){.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}};
        return true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
        if (!strcmp(name, synonyms[i][0]))
            name = synonyms[i][1];
    }
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        AUTO(string_list_deinit) string_list names = {0};
        event_spec_generic_names(types[i], &names);
        for (size_t j = 0; j < names.count; j++) {
            if (strcasecmp(name, names.items[j]) != 0)
                continue;
            out->type = types[i];
            out->config[0] = types[i] == PERF_TYPE_HW_CACHE ? cache_config(j) : j;
            return true;
        }
    }
    return false;
}

static bool parse_raw(const char *name, struct event_encoding *out)
{
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (!digits || digits > 16 || name[1 + digits])
        return false;
    out->type = PERF_TYPE_RAW;
    out->config[0] = strtoull(name + 1, NULL, 16);
    return true;
}

/* A cluster whose CPUs are all offline may list none, and must not be taken for "all". */
static void add_encoding(struct event_spec *spec, struct event_encoding encoding,
                         const struct pmu *pmu)
{
    if (!pmu->cpus || cpu_list_parse(pmu->cpus, &encoding.cpus))
        vector_push(&spec->encodings, encoding);
    else
        vector_deinit(&encoding.cpus);
}

static bool shows_cores(const pmu_list *pmus)
{
    vector_for_each (pmu, pmus) {
        if (pmu->kind == PMU_CLUSTER || !strcmp(pmu->name, "cpu"))
            return true;
    }
    return false;
}

/* The kernel hands a generic or raw event to the PMU of the CPU for which it is opened. */
static void add_generic(struct event_spec *spec, const pmu_list *pmus,
                        struct event_encoding encoding)
{
    bool software = encoding.type == PERF_TYPE_SOFTWARE;
    spec->only_in_kernel = software && (encoding.config[0] == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                        encoding.config[0] == PERF_COUNT_SW_CPU_MIGRATIONS);
    spec->has_hidden_pmus = !software && !shows_cores(pmus);
    vector_for_each (pmu, pmus) {
        if (!software && pmu->kind == PMU_CLUSTER)
            add_encoding(spec, encoding, pmu);
    }
    if (!spec->encodings.count)
        vector_push(&spec->encodings, encoding);
}

static struct error *add_terms(struct event_spec *spec, const struct pmu *pmu, const char *terms)
{
    struct event_encoding encoding = {.type = pmu->type};
    TRY(pmu_encode(pmu, terms, encoding.config));
    add_encoding(spec, encoding, pmu);
    spec->device_wide = pmu->kind == PMU_DEVICE_WIDE;
    if (!spec->scale && !spec->unit) {
        spec->scale = pmu_event_file(pmu, terms, ".scale");
        spec->unit = pmu_event_file(pmu, terms, ".unit");
    }
    return NULL;
}

/* "cpu" stands for every cluster, unless a PMU has that name. */
static struct error *parse_terms(struct event_spec *spec, const pmu_list *pmus, const char *name,
                                 const char *terms)
{
    vector_for_each (pmu, pmus) {
        if (!strcmp(pmu->name, name))
            return add_terms(spec, pmu, terms);
    }
    vector_for_each (pmu, pmus) {
        if (pmu->kind == PMU_CLUSTER && !strcmp(name, "cpu"))
            TRY(add_terms(spec, pmu, terms));
    }
    return NULL;
}

/*
 * Several clusters may have an event of this name. Among other PMUs it must be unique, because
 * their counts cannot be added.
 */
static struct error *parse_bare_name(struct event_spec *spec, const pmu_list *pmus,
                                     const char *name)
{
    const struct pmu *other = NULL, *rival = NULL;
    vector_for_each (pmu, pmus) {
        AUTO_FREE char *definition = pmu_event_file(pmu, name, "");
        if (definition && pmu->kind == PMU_CLUSTER)
            TRY(add_terms(spec, pmu, name));
        else if (definition)
            *(other ? &rival : &other) = pmu;
    }
    if (spec->encodings.count || !other)
        return NULL;
    if (rival)
        return error_create("both %s and %s have it; write %s/%s/", other->name, rival->name,
                            other->name, name);
    return add_terms(spec, other, name);
}

static struct error *parse_tracepoint(struct event_spec *spec, const char *root, const char *name)
{
    struct event_encoding encoding = {.type = PERF_TYPE_TRACEPOINT};
    TRY(tracefs_id(root, name, &encoding.config[0]));
    vector_push(&spec->encodings, encoding);
    spec->tracepoint = must_strdup(name);
    /* System call tracepoints fire with the user's registers. */
    spec->only_in_kernel = !has_prefix(name, "syscalls:");
    return NULL;
}

static void take_modes(struct event_spec *spec, char *name)
{
    char *mark = strrchr(name, ':') ?: strrchr(name, '/');
    if (!mark || !mark[1] || mark[1 + strspn(mark + 1, "uk")])
        return;
    spec->user = strchr(mark, 'u');
    spec->kernel = strchr(mark, 'k');
    mark[*mark == '/'] = 0;
}

static struct error *parse_name(struct event_spec *spec, const char *root, const pmu_list *pmus,
                                char *name)
{
    if (strchr(name, '/')) {
        const char *pmu = strsep(&name, "/"), *terms = strsep(&name, "/");
        if (!name || *name)
            return error_create("write a PMU's event as PMU/NAME/ or PMU/TERM=VALUE,.../");
        return spe_event_is_named(pmu) ? spe_event_parse(spec, pmus, pmu, terms)
                                       : parse_terms(spec, pmus, pmu, terms);
    }
    if (spe_event_is_named(name))
        return spe_event_parse(spec, pmus, name, "");
    struct event_encoding encoding = {0};
    char *colon = strchr(name, ':');
    if (colon) {
        *colon = 0;
        if (find_generic(name, &encoding))
            return error_create("the only modifiers are :u and :k");
        *colon = ':';
        return parse_tracepoint(spec, root, name);
    }
    spec->is_assumed = machine_arch() != ARCH_X86_64 && !shows_cores(pmus) &&
                       arm_event_find(name, &encoding.config[0]);
    if (spec->is_assumed)
        encoding.type = PERF_TYPE_RAW;
    else if (!find_generic(name, &encoding) && !parse_raw(name, &encoding))
        return parse_bare_name(spec, pmus, name);
    add_generic(spec, pmus, encoding);
    return NULL;
}

struct error *event_spec_parse(struct event_spec *spec, const char *root, const pmu_list *pmus,
                               const char *text)
{
    *spec = (struct event_spec){0};
    AUTO_FREE char *name = must_strdup(text);
    take_modes(spec, name);
    TRY(error_prefix(parse_name(spec, root, pmus, name), "cannot use the event %s", text));
    if (!spec->encodings.count)
        return error_create("there is no event \"%s\"; `farstack list` shows what this device has",
                            text);
    return NULL;
}

void event_spec_deinit(struct event_spec *spec)
{
    vector_for_each (encoding, &spec->encodings)
        vector_deinit(&encoding->cpus);
    vector_deinit(&spec->encodings);
    free(TAKE(spec->tracepoint));
    free(TAKE(spec->scale));
    free(TAKE(spec->unit));
}

bool event_spec_select(const struct event_spec *spec, int cpu, struct perf_event_attr *attr)
{
    vector_for_each (encoding, &spec->encodings) {
        if (cpu >= 0 && encoding->cpus.count && !id_list_has(&encoding->cpus, cpu))
            continue;
        attr->type = encoding->type;
        attr->config = encoding->config[0];
        attr->config1 = encoding->config[1];
        attr->config2 = encoding->config[2];
        return true;
    }
    return false;
}

bool event_spec_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}
