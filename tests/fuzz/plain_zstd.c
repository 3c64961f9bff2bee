/*
 * Hardly any change to compressed bytes survives. So here nothing is compressed, and data is
 * unpacked only if it starts with zstd's magic number.
 */
#include <zstd.h>
#include <zstd_errors.h>

#include <sys/param.h>

#include "tests/fuzz/fuzz.h"

/* The one whose stream began with the magic number. */
static const ZSTD_DCtx *_Atomic real_stream;

static bool is_frame(const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    return cursor_u32(&cursor) == ZSTD_MAGICNUMBER;
}

static size_t copy(void *out, size_t room, const void *in, size_t size)
{
    if (size > room)
        return -(size_t)ZSTD_error_dstSize_tooSmall;
    if (size)
        memcpy(out, in, size);
    return size;
}

STAND_IN(size_t, ZSTD_compress, void *out, size_t room, const void *in, size_t size, int level)
{
    (void)level;
    return copy(out, room, in, size);
}

STAND_IN(unsigned long long, ZSTD_getFrameContentSize, const void *in, size_t size)
{
    return is_frame(in, size) ? __real_ZSTD_getFrameContentSize(in, size) : size;
}

STAND_IN(size_t, ZSTD_decompress, void *out, size_t room, const void *in, size_t size)
{
    return (is_frame(in, size) ? __real_ZSTD_decompress : copy)(out, room, in, size);
}

STAND_IN(size_t, ZSTD_decompressStream, ZSTD_DCtx *stream, ZSTD_outBuffer *out, ZSTD_inBuffer *in)
{
    if (!in->pos && is_frame(in->src, in->size))
        real_stream = stream;
    if (stream == real_stream)
        return __real_ZSTD_decompressStream(stream, out, in);
    size_t size = MIN(in->size - in->pos, out->size - out->pos);
    out->pos += copy((char *)out->dst + out->pos, size, (const char *)in->src + in->pos, size);
    in->pos += size;
    return in->size - in->pos;
}

STAND_IN(size_t, ZSTD_freeDCtx, ZSTD_DCtx *stream)
{
    if (stream == real_stream)
        real_stream = NULL;
    return __real_ZSTD_freeDCtx(stream);
}
