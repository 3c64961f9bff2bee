/* Arm SPE packets, through the agent's splitter and the decoder. Parts: settings, history, packets.
 */
#include "agent/sample/spe_splitter.h"
#include "shared/perf/spe.h"
#include "tests/fuzz/fuzz.h"

static void check_piece(void *context, const struct event *event)
{
    if (event->type != EVENT_AUX)
        return;
    struct cursor packets = cursor_over(event->aux.bytes, event->aux.size);
    struct spe_record record;
    for (uint32_t i = 0; i < event->aux.records; i++) {
        REQUIRE(spe_next(&packets, &record) == SPE_WHOLE);
        REQUIRE(spe_has(&record, SPE_PC) && record.size <= SPE_MAX_RECORD_SIZE);
        REQUIRE(spe_time(event, &record) <= event->time);
        touch_bytes(record.bytes, record.size);
    }
    REQUIRE(spe_next(&packets, &record) == SPE_DONE);
    REQUIRE(event->aux.size <= SPE_PIECE_SIZE);
    *(size_t *)context += event->aux.records;
}

/* Five bytes each: the type, the time since the last, the process, the thread and a detail. */
static void observe_history(struct spe_splitter *splitter, struct cursor history)
{
    for (uint64_t time = 0; cursor_left(&history);) {
        struct event event = {.type = cursor_u8(&history) % (EVENT_AUX + 1)};
        event.time = time += cursor_u8(&history);
        event.pid = cursor_u8(&history);
        event.tid = cursor_u8(&history);
        uint8_t detail = cursor_u8(&history);
        if (event.type == EVENT_SWITCH)
            event.context_switch = (struct switch_event){.cpu = detail >> 1, .out = detail & 1};
        else if (event.type == EVENT_MAP)
            event.map = (struct map_event){.start = detail << 12, .size = 1 << 12};
        spe_splitter_observe(splitter, &event);
    }
}

static size_t run(struct cursor input)
{
    struct cursor settings = part_next(&input);
    AUTO(spe_splitter_deinit)
    struct spe_splitter splitter = {.trusts_context = cursor_u8(&settings) & 1};
    observe_history(&splitter, part_next(&input));
    struct event whole = {.type = EVENT_AUX, .pid = 1, .tid = 1, .time = cursor_u64(&settings)};
    whole.aux = (struct aux_event){.bytes = input.at, .size = cursor_left(&input)};
    whole.aux.ticks = cursor_u64(&settings);
    whole.aux.frequency = cursor_u32(&settings);
    size_t records = 0;
    struct event_sink sink = {check_piece, &records};
    spe_splitter_split(&splitter, &whole, &sink);
    spe_report_flags(cursor_u8(&settings), whole.time, &sink);
    return records;
}

static void seed(seed_list *seeds)
{
    static const char load[] = "\xb0\x10\x20\0\0\0\0\0\x80"  /* pc */
                               "\x64\x02\0\0\0"              /* context */
                               "\x49\x00\x52\x1e\x00"        /* operation, events */
                               "\x98\x40\x00\x99\x04\x00"    /* latencies */
                               "\xb2\x00\x70\0\0\0\0\0\0"    /* data address */
                               "\x53\x08\x00"                /* data source */
                               "\x71\x50\0\0\0\0\0\0\0\0\0"; /* timestamp, padding */
    static const char branch[] = "\xb0\x10\0\0\0\0\x80\xff\xa0\x4a\x01\x20\xb1\0\0\0\0\0\0\0\0\x01";
    static const uint8_t history[] = {EVENT_SWITCH, 90, 2, 2, 1, EVENT_MAP, 5, 2, 2, 2};
    struct buffer *out = seed_add(seeds);
    buffer_put_u8(out, true);
    buffer_put_u64(out, 100);
    buffer_put_u64(out, 100);
    buffer_put_u32(out, 1000000000);
    PART_PUT_LITERAL(out, "\x0d");
    part_put(out, history, sizeof(history));
    buffer_put(out, load, sizeof(load) - 1);
    buffer_put(out, branch, sizeof(branch) - 1);
}

FUZZ_TARGET(spe, 4096);
