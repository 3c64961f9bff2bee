#include "host/views/dump/dump_spe.h"

#include "host/output/json.h"
#include "shared/perf/spe.h"

static void put_events(struct json array, uint64_t bits)
{
    static const char *const names[SPE_EVENT_COUNT] = {
        "exception", "retired",     "l1d-access", "l1d-miss", "tlb-access",    "tlb-miss",
        "not-taken", "branch-miss", "llc-access", "llc-miss", "remote-access", "misaligned",
    };
    for (unsigned bit = 0; bit < 64; bit++) {
        if (!(bits >> bit & 1))
            continue;
        AUTO_FREE char *number = must_format("bit-%u", bit);
        json_put_string(array, NULL, bit < SPE_EVENT_COUNT ? names[bit] : number);
    }
}

static void put_field(struct json object, enum spe_field field, uint64_t value)
{
    static const char *const operations[] = {"other", "load", "store", "branch"};
    static const char *const keys[SPE_FIELD_COUNT] = {
        "pc",
        "target",
        "data_address",
        "physical_address",
        "latency",
        "issue_latency",
        "translation_latency",
        "events",
        "operation",
        "data_source",
        "context",
        "timestamp",
    };
    if (field <= SPE_PHYSICAL_ADDRESS) {
        json_put_address(object, keys[field], value);
    } else if (field == SPE_EVENTS) {
        put_events(json_put_array(object, keys[field]), value);
    } else if (field == SPE_OPERATION) {
        json_put_string(object, keys[field], operations[value]);
    } else {
        json_put_uint(object, keys[field], value);
    }
}

static void print_record(const struct event *event, const struct spe_record *record, FILE *out)
{
    struct json object = json_open(out, JSON_COMPACT);
    json_put_string(object, "type", "spe");
    json_put_uint(object, "time", spe_time(event, record));
    json_put_uint(object, "pid", event->pid);
    json_put_uint(object, "tid", event->tid);
    json_put_uint(object, "cpu", event->aux.cpu);
    json_put_uint(object, "level", record->level);
    if (event->aux.stale)
        json_put_bool(object, "stale", true);
    for (enum spe_field field = 0; field < SPE_FIELD_COUNT; field++) {
        if (spe_has(record, field))
            put_field(object, field, record->values[field]);
    }
    json_close(object);
}

void dump_spe(const struct event *event, FILE *out)
{
    struct cursor bytes = cursor_over(event->aux.bytes, event->aux.size);
    struct spe_record record;
    for (enum spe_status status; (status = spe_next(&bytes, &record)) <= SPE_BAD;) {
        if (status == SPE_WHOLE)
            print_record(event, &record, out);
    }
}
