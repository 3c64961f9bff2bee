#include "agent/perf/event_list.h"

#include <errno.h>

#include "agent/perf/event_spec.h"
#include "agent/perf/perf_open.h"
#include "agent/system/id_list.h"
#include "agent/system/proc.h"
#include "agent/system/tracefs.h"

struct listing {
    const char *root;
    struct message_writer *answer;
    pmu_list pmus;
    id_list cpus;
    struct perf_event_attr attr;
    string_list notices;
};

static void put_event(struct listing *listing, const char *name, const char *kind, bool samples,
                      const id_list *cpus)
{
    message_open_map(listing->answer, NULL);
    message_put_string(listing->answer, "name", name);
    message_put_string(listing->answer, "kind", kind);
    message_put_bool(listing->answer, "samples", samples);
    if (cpus->count < listing->cpus.count) {
        AUTO_FREE char *list = id_list_format(cpus);
        message_put_string(listing->answer, "cpus", list);
    }
    message_close(listing->answer);
}

/* One CPU is tried for each cluster. */
static void put_if_it_opens(struct listing *listing, const char *name, const char *kind)
{
    AUTO(event_spec_deinit) struct event_spec spec;
    AUTO_ERROR struct error *error = event_spec_parse(&spec, listing->root, &listing->pmus, name);
    if (error || (spec.only_in_kernel && listing->attr.exclude_kernel))
        return;
    AUTO_VECTOR id_list cpus = {0};
    bool samples = !spec.device_wide;
    vector_for_each (encoding, &spec.encodings) {
        const id_list *own = encoding->cpus.count ? &encoding->cpus : &listing->cpus;
        struct perf_event_attr attr = listing->attr;
        event_spec_select(&spec, own->items[0], &attr);
        if (perf_probe(&attr, spec.device_wide ? ALL_TASKS : THIS_TASK, own->items[0]))
            continue;
        id_list_append(&cpus, own);
        attr.sample_period = 1 << 20;
        samples = samples && !perf_probe(&attr, THIS_TASK, own->items[0]);
    }
    id_list_normalize(&cpus);
    if (cpus.count)
        put_event(listing, name, kind, samples, &cpus);
}

static void put_generic_events(struct listing *listing, uint32_t type, const char *kind)
{
    AUTO(string_list_deinit) string_list names = {0};
    event_spec_generic_names(type, &names);
    vector_for_each (name, &names)
        put_if_it_opens(listing, *name, kind);
}

static void put_pmu_events(struct listing *listing, const struct pmu *pmu)
{
    AUTO(string_list_deinit) string_list names = {0};
    proc_list_names(pmu->folder, "/events", &names);
    vector_for_each (name, &names) {
        AUTO_FREE char *full = must_format("%s/%s/", pmu->name, *name);
        put_if_it_opens(listing, full, "pmu");
    }
}

/* Tracepoints are listed without being opened, because closing one takes tens of milliseconds. */
static void put_tracepoints(struct listing *listing)
{
    AUTO(string_list_deinit) string_list names = {0};
    AUTO_ERROR struct error *error = tracefs_list(listing->root, &names);
    if (error)
        vector_push(&listing->notices, must_format("no tracepoints: %s", error->message));
    vector_for_each (name, &names)
        put_event(listing, *name, "tracepoint", true, &listing->cpus);
}

static void put_pmus(struct listing *listing)
{
    message_open_array(listing->answer, "pmus");
    vector_for_each (pmu, &listing->pmus) {
        AUTO(string_list_deinit) string_list terms = {0};
        proc_list_names(pmu->folder, "/format", &terms);
        if (!terms.count || (pmu->kind == PMU_OTHER && strstr(pmu->name, "probe")))
            continue; /* kprobe and uprobe take pointers, which no term can give */
        message_open_map(listing->answer, NULL);
        message_put_string(listing->answer, "name", pmu->name);
        message_put_string(listing->answer, "cpus", pmu->cpus);
        message_put_strings(listing->answer, "terms", &terms);
        message_close(listing->answer);
    }
    message_close(listing->answer);
}

/* Keep the returned descriptor open: the kernel is slow whenever it sets up a first task event. */
static int settle_rights(struct listing *listing)
{
    struct perf_event_attr *attr = &listing->attr;
    *attr = (struct perf_event_attr){.size = sizeof(*attr),
                                     .type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .disabled = true};
    int fd = -1;
    for (int user_only = 0; fd < 0 && user_only < 2; user_only++) {
        attr->exclude_kernel = attr->exclude_hv = user_only;
        if ((fd = perf_open(attr, THIS_TASK, ANY_CPU)) >= 0)
            break;
        AUTO_ERROR struct error *error =
            perf_explain(errno, user_only ? "any event" : "the kernel's events", attr, THIS_TASK);
        string_list_deinit(&listing->notices);
        vector_push(&listing->notices, must_strdup(error->message));
    }
    return fd;
}

void event_list_describe(const char *root, struct message_writer *answer)
{
    struct listing listing = {.root = root, .answer = answer};
    pmu_list_read(root, &listing.pmus);
    proc_possible_cpus(&listing.cpus);
    AUTO_CLOSE int held __attribute__((unused)) = settle_rights(&listing);

    message_open_array(answer, "events");
    put_generic_events(&listing, PERF_TYPE_HARDWARE, "hardware");
    put_generic_events(&listing, PERF_TYPE_HW_CACHE, "cache");
    put_generic_events(&listing, PERF_TYPE_SOFTWARE, "software");
    vector_for_each (pmu, &listing.pmus)
        put_pmu_events(&listing, pmu);
    put_tracepoints(&listing);
    message_close(answer);
    put_pmus(&listing);
    message_put_strings(answer, "notices", &listing.notices);

    pmu_list_deinit(&listing.pmus);
    vector_deinit(&listing.cpus);
    string_list_deinit(&listing.notices);
}
