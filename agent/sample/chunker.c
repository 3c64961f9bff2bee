#include "agent/sample/chunker.h"

#include "shared/base/clock.h"

/* zstd's tables have left the CPU's cache by the time a chunk is due, so small ones are faster. */
enum { LEVEL = 1, WINDOW_LOG = 19, HASH_LOG = 14, MIN_MATCH = 6 };

struct error *chunker_init(struct chunker *chunker, const struct record_request *request,
                           struct replay *replay, uint64_t now)
{
    *chunker = (struct chunker){.replay = replay,
                                .flight = {.span = request->last, .limit = request->replay_size},
                                .zstd = ZSTD_createCCtx(),
                                .segment_start = now};
    if (!chunker->zstd)
        return error_create("cannot start zstd: out of memory");
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_minMatch, MIN_MATCH);
    return NULL;
}

void chunker_deinit(struct chunker *chunker)
{
    ZSTD_freeCCtx(TAKE(chunker->zstd));
    buffer_deinit(&chunker->compressed);
    flight_buffer_deinit(&chunker->flight);
}

static void pass_on(struct chunker *chunker)
{
    const struct chunk *chunk = &chunker->next;
    MESSAGE_WRITER(message, MESSAGE_CHUNK);
    chunk_write(chunk, &message);
    if (!chunk->index)
        message_put_uint(&message, "time", chunker->segment_start);
    const struct buffer *bytes = message_finish(&message);
    struct sample_counts counts = {chunk->samples, chunk->lost};
    if (!chunker->flight.span) {
        replay_add_chunk(chunker->replay, bytes->bytes, bytes->size, counts);
        return;
    }
    if (!chunk->index)
        flight_buffer_open_segment(&chunker->flight, chunker->segment_start);
    flight_buffer_add(&chunker->flight, bytes, counts, clock_now());
}

void chunker_flush(struct chunker *chunker, struct buffer *records)
{
    if (!records->size)
        return;
    size_t bound = ZSTD_compressBound(records->size) + ZSTD_CStreamOutSize();
    ZSTD_inBuffer in = {records->bytes, records->size, 0};
    ZSTD_outBuffer out = {buffer_reserve(&chunker->compressed, bound), bound, 0};
    /* With this much room it finishes in one call, and can fail only for lack of memory. */
    bool failed = ZSTD_compressStream2(chunker->zstd, &out, &in, ZSTD_e_flush);

    chunker->next.data = cursor_over(out.dst, failed ? 0 : out.pos);
    pass_on(chunker);

    chunker->segment_size += records->size;
    chunker->next =
        (struct chunk){.segment = chunker->next.segment, .index = chunker->next.index + 1};
    records->size = 0;
}

void chunker_end_segment(struct chunker *chunker, uint64_t now)
{
    chunker->segment_start = now;
    if (!chunker->next.index)
        return;
    ZSTD_CCtx_reset(chunker->zstd, ZSTD_reset_session_only);
    chunker->next.segment++;
    chunker->next.index = 0;
    chunker->segment_size = 0;
}
