/*
 * sieve-capture RAW SIEVED: puts the samples of a --raw-stacks capture through the agent's sieve,
 * so that a test can unwind the very same samples both ways.
 */
#include <stdio.h>

#include "host/capture/capture_source.h"
#include "host/capture/capture_writer.h"
#include "host/tasks/tasks.h"
#include "shared/protocol.h"
#include "shared/stream_encoder.h"

struct conversion {
    struct capture_writer writer;
    struct tasks tasks;
    struct stream_encoder encoder;
    struct chunk chunk;
    uint64_t address_mask;
};

static void check(struct error *error)
{
    if (error) {
        fprintf(stderr, "sieve-capture: %s\n", error->message);
        exit(2);
    }
}

static void copy_fact(void *context, const struct message *fact)
{
    struct conversion *conversion = context;
    if (message_is(fact, "hello"))
        conversion->address_mask = message_get_uint(fact->root, "address_mask");
    check(capture_writer_add(&conversion->writer, BLOCK_FACT, fact->bytes, fact->size));
}

/* A raw segment is small enough to become a single chunk. */
static void end_segment(struct conversion *conversion)
{
    struct buffer *records = &conversion->encoder.out;
    if (!records->size)
        return;
    size_t bound = ZSTD_compressBound(records->size);
    AUTO_FREE void *packed = must_malloc(bound);
    conversion->chunk.data =
        cursor_over(packed, ZSTD_compress(packed, bound, records->bytes, records->size, 1));
    MESSAGE_WRITER(message, "chunk");
    chunk_write(&conversion->chunk, &message);
    const struct buffer *bytes = message_finish(&message);
    check(capture_writer_add(&conversion->writer, BLOCK_CHUNK, bytes->bytes, bytes->size));
    conversion->chunk = (struct chunk){.segment = conversion->chunk.segment + 1};
    records->size = 0;
    stream_encoder_reset(&conversion->encoder);
}

static void convert(void *context, const struct event *event)
{
    struct conversion *conversion = context;
    tasks_apply(&conversion->tasks, event);
    if (event->type == EVENT_SEGMENT) {
        end_segment(conversion);
    } else if (event->type != EVENT_SAMPLE) {
        stream_encode_event(&conversion->encoder, event);
    } else {
        /* The narrowest range that the agent could have chosen: the snapshot itself. */
        const struct process *process =
            tasks_thread(&conversion->tasks, event->pid, event->tid)->process;
        const struct snapshot *snapshot = &event->sample.snapshot;
        struct sieve sieve = {&process->code, process->code_version, snapshot_sp(snapshot),
                              snapshot_sp(snapshot) + snapshot->stack_size,
                              conversion->address_mask};
        if (snapshot->end != SNAPSHOT_AT_TOP)
            sieve.stack_end += 1 << 20;
        stream_encode_sample(&conversion->encoder, event, &sieve);
        conversion->chunk.samples++;
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        check(error_create("usage: sieve-capture RAW SIEVED"));
    static struct conversion conversion;
    struct object_store *store;
    check(object_store_create(&(struct object_search){0}, &store));
    tasks_init(&conversion.tasks, store);
    struct capture_reader reader;
    check(capture_reader_open(&reader, argv[1]));
    check(capture_writer_init(&conversion.writer, argv[2]));

    AUTO(capture_source_deinit) struct capture_source source;
    capture_source_init(&source, &reader);
    capture_source_run(&source, &(struct source_sink){{convert, &conversion}, copy_fact}, NULL);
    end_segment(&conversion);
    check(capture_writer_publish(&conversion.writer, false));
    return 0;
}
