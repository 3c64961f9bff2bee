#include "agent/chunker.h"

enum { LEVEL = 3, WINDOW_LOG = 19, HASH_LOG = 15 };

struct error *chunker_init(struct chunker *chunker, struct replay *replay)
{
    *chunker = (struct chunker){.replay = replay, .zstd = ZSTD_createCCtx()};
    if (!chunker->zstd)
        return error_create("cannot start zstd: out of memory");
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_hashLog, HASH_LOG);
    ZSTD_CCtx_setParameter(chunker->zstd, ZSTD_c_chainLog, HASH_LOG);
    return NULL;
}

void chunker_deinit(struct chunker *chunker)
{
    ZSTD_freeCCtx(TAKE(chunker->zstd));
    buffer_deinit(&chunker->compressed);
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
    MESSAGE_WRITER(message, "chunk");
    chunk_write(&chunker->next, &message);
    replay_add(chunker->replay, &message, PRIORITY_SAMPLES);

    chunker->segment_size += records->size;
    chunker->next =
        (struct chunk){.segment = chunker->next.segment, .index = chunker->next.index + 1};
    records->size = 0;
}

void chunker_end_segment(struct chunker *chunker)
{
    if (!chunker->next.index)
        return;
    ZSTD_CCtx_reset(chunker->zstd, ZSTD_reset_session_only);
    chunker->next.segment++;
    chunker->next.index = 0;
    chunker->segment_size = 0;
}
