#include "tests/tools/reencoder.h"

#include "tests/tools/tool.h"

enum { CHUNK_SIZE = 128 << 10 };

static void copy_fact(void *context, const struct message *fact)
{
    struct reencoder *reencoder = context;
    if (fact->type == MESSAGE_HELLO)
        reencoder->address_mask = message_get_uint(fact->root, "address_mask");
    tool_check(capture_writer_add(&reencoder->writer, BLOCK_FACT, fact->bytes, fact->size));
}

void reencoder_open(struct reencoder *reencoder, const char *input, const char *output)
{
    struct object_store *store;
    tool_check(object_store_create(&(struct object_search){0}, &store));
    tasks_init(&reencoder->tasks, store);
    struct capture_reader reader;
    tool_check(capture_reader_open(&reader, input));
    tool_check(capture_writer_init(&reencoder->writer, output));
    reencoder->zstd = ZSTD_createCCtx();
    capture_source_init(&reencoder->source, &reader);
    capture_source_run(&reencoder->source, &(struct source_sink){{NULL, reencoder}, copy_fact},
                       NULL);
}

static void end_chunk(struct reencoder *reencoder)
{
    struct buffer *records = &reencoder->encoder.out;
    if (!records->size)
        return;
    size_t bound = ZSTD_compressBound(records->size) + ZSTD_CStreamOutSize();
    AUTO_FREE void *packed = must_malloc(bound);
    ZSTD_outBuffer out = {packed, bound, 0};
    if (ZSTD_compressStream2(reencoder->zstd, &out,
                             &(ZSTD_inBuffer){records->bytes, records->size, 0}, ZSTD_e_flush))
        tool_check(error_create("cannot compress a chunk"));
    reencoder->chunk.data = cursor_over(packed, out.pos);
    MESSAGE_WRITER(message, MESSAGE_CHUNK);
    chunk_write(&reencoder->chunk, &message);
    const struct buffer *bytes = message_finish(&message);
    tool_check(capture_writer_add(&reencoder->writer, BLOCK_CHUNK, bytes->bytes, bytes->size));
    reencoder->chunk.index++;
    reencoder->chunk.samples = records->size = 0;
}

static void end_segment(struct reencoder *reencoder)
{
    end_chunk(reencoder);
    if (reencoder->chunk.index)
        reencoder->chunk = (struct chunk){.segment = reencoder->chunk.segment + 1};
    ZSTD_CCtx_reset(reencoder->zstd, ZSTD_reset_session_only);
    stream_encoder_reset(&reencoder->encoder);
}

static void add_sample(struct reencoder *reencoder, const struct event *event)
{
    enum { REACH = 1 << 20 };
    const struct process *process =
        tasks_thread(&reencoder->tasks, event->pid, event->tid)->process;
    const struct snapshot *snapshot = &event->sample.snapshot;
    uint64_t sp = snapshot->arch ? snapshot_sp(snapshot) : 0;
    /* For a raw snapshot, the narrowest range that the agent could have chosen: the snapshot. */
    struct sieve sieve = {.code = &process->code,
                          .code_version = process->code_version,
                          .stack_start = sp,
                          .stack_end = sp + snapshot->stack_size,
                          .address_mask = reencoder->address_mask};
    if (snapshot->end != SNAPSHOT_AT_TOP)
        sieve.stack_end += REACH;
    if (snapshot->sieved && sp >= REACH)
        sieve.stack_start = sp / REACH * REACH - REACH;
    stream_encode_sample(&reencoder->encoder, event, &sieve);
    reencoder->chunk.samples++;
}

void reencoder_add(struct reencoder *reencoder, const struct event *event)
{
    tasks_apply(&reencoder->tasks, event);
    if (event->type == EVENT_SEGMENT)
        end_segment(reencoder);
    else if (event->type == EVENT_SAMPLE)
        add_sample(reencoder, event);
    else
        stream_encode_event(&reencoder->encoder, event);
    if (reencoder->encoder.out.size >= CHUNK_SIZE)
        end_chunk(reencoder);
}

void reencoder_finish(struct reencoder *reencoder)
{
    end_segment(reencoder);
    tool_check(capture_writer_publish(&reencoder->writer, false));
}
