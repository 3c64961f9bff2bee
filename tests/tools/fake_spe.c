/*
 * fake-spe RECORDS CAPTURE REPLAY_SIZE: plays the kernel of a device with Arm SPE, for the agent's
 * own rings and packer. RECORDS is the data section of a perf.data from tests/support/spe.py, with
 * each AUXTRACE before the AUX that announces it. The host takes nothing until the end.
 */
#include <stdio.h>

#include "agent/facts/kernel_watch.h"
#include "agent/sample/packer.h"
#include "host/capture/capture_writer.h"
#include "shared/base/clock.h"

enum { CPUS = 2, RING_SIZE = 16 << 10, AUX_SIZE = 256 << 10, AUXTRACE = 71, PERIOD = 1024 };
enum { NS_PER_TICK = 40, FIRST_TOOL_RECORD = 64 };
static const uint64_t time_zero = UINT64_C(10000000000000000);

struct fake_cpu {
    struct perf_event_mmap_page control;
    uint8_t data[RING_SIZE], aux[AUX_SIZE];
};

struct device {
    struct fake_cpu cpus[CPUS];
    struct ring_set rings;
    struct tracker tracker;
    struct packer packer;
};

static void check(struct error *error)
{
    if (error) {
        fprintf(stderr, "fake-spe: %s\n", error->message);
        exit(2);
    }
}

static void add_rings(struct device *device)
{
    device->rings.layout =
        (struct perf_layout){.kernel = ARCH_ARM64,
                             .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                                            PERF_SAMPLE_IDENTIFIER,
                             .sample_id_all = true};
    for (uint32_t i = 0; i < CPUS; i++) {
        struct fake_cpu *cpu = &device->cpus[i];
        vector_push(&device->rings.rings,
                    (struct merged_ring){
                        .ring = {.control = &cpu->control, .data = cpu->data, .size = RING_SIZE},
                        .aux = {.control = &cpu->control,
                                .data = cpu->aux,
                                .size = AUX_SIZE,
                                .source = {.cpu = i, .period = PERIOD}}});
    }
}

static void deliver_with_timer(void *packer, const struct event *original)
{
    struct event event = *original;
    if (event.type == EVENT_AUX) {
        event.aux.ticks = (event.time - time_zero) / NS_PER_TICK;
        event.aux.frequency = NS_PER_SECOND / NS_PER_TICK;
    }
    packer_deliver(packer, &event);
}

static void produce(uint8_t *area, size_t size, __u64 *head, struct cursor bytes)
{
    while (cursor_left(&bytes))
        area[(*head)++ % size] = cursor_u8(&bytes);
}

/* Returns the time of the last record. */
static uint64_t play(struct device *device, struct cursor records)
{
    uint64_t time = 0;
    while (cursor_left(&records)) {
        struct cursor ahead = records;
        struct perf_event_header header;
        cursor_read(&ahead, &header, sizeof(header));
        struct cursor record = cursor_slice(&records, header.size), trailer = record;
        if (header.type >= FIRST_TOOL_RECORD && header.type != AUXTRACE)
            continue;
        /* A trailer ends with the time, the CPU and an ID; an AUXTRACE with the CPU. */
        cursor_take(&trailer, header.size - (header.type == AUXTRACE ? 2 : 3) * sizeof(uint64_t));
        uint64_t stamp = cursor_u64(&trailer);
        struct fake_cpu *cpu = &device->cpus[cursor_u32(&trailer) % CPUS];
        if (header.type == AUXTRACE) {
            produce(cpu->aux, AUX_SIZE, &cpu->control.aux_head,
                    cursor_slice(&records, cursor_u64(&ahead)));
            continue;
        }
        time = stamp;
        produce(cpu->data, RING_SIZE, &cpu->control.data_head, record);
        ring_set_drain(&device->rings, time + 1,
                       &(struct event_sink){deliver_with_timer, &device->packer});
        packer_tick(&device->packer, time);
    }
    return time;
}

static void write_opening(struct capture_writer *writer)
{
    MESSAGE_WRITER(hello, MESSAGE_HELLO);
    message_put_uint(&hello, "arch", ARCH_ARM64);
    check(capture_writer_add_fact(writer, &hello));
    MESSAGE_WRITER(started, MESSAGE_STARTED);
    message_open_array(&started, "events");
    message_open_map(&started, NULL);
    message_put_string(&started, "name", "arm_spe");
    check(capture_writer_add_fact(writer, &started));
}

static void write_capture(const char *path, struct replay *replay)
{
    AUTO(capture_writer_deinit) struct capture_writer writer;
    check(capture_writer_init(&writer, path));
    write_opening(&writer);
    for (struct replay_part part; replay_next(replay, SIZE_MAX, &part);) {
        AUTO_MESSAGE struct message message;
        check(message_parse(&message, part.bytes.at, part.message_size));
        if (message.type == MESSAGE_CHUNK)
            check(capture_writer_add(&writer, BLOCK_CHUNK, message.bytes, message.size));
    }
    check(capture_writer_publish(&writer, false));
}

static void ignore(void *context __attribute__((unused)))
{
}

int main(int argc, char **argv)
{
    if (argc != 4)
        check(error_create("usage: fake-spe RECORDS CAPTURE REPLAY_SIZE"));
    AUTO_BUFFER struct buffer records = {0};
    check(file_read(argv[1], 1 << 30, &records));
    struct record_request request = {.replay_size = strtoull(argv[3], NULL, 10)};
    struct replay *replay = replay_create(request.replay_size, ignore, NULL);
    struct kernel_watch *kernel = kernel_watch_create("/nonexistent");
    struct mapped_files *files = mapped_files_create();
    struct fact_thread *facts;
    check(fact_thread_start(kernel, files, replay, &facts));

    static struct device device;
    add_rings(&device);
    tracker_init(&device.tracker, &device.rings, files, facts);
    check(packer_init(&device.packer, &request, &device.tracker, replay));
    device.packer.spe.trusts_context = true;
    packer_finish(&device.packer, play(&device, cursor_over(records.bytes, records.size)));
    fact_thread_finish(facts);
    write_capture(argv[2], replay);

    replay_destroy(replay);
    kernel_watch_destroy(kernel);
    return 0;
}
