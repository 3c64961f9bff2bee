#include "host/elf/decompress.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/param.h>
#include <zstd.h>

#define XZ_MAGIC "\xfd\x37\x7a\x58\x5a"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define GZIP_MAGIC "\x1f\x8b"

enum { STEP = 1 << 18, XZ_MEMORY_LIMIT = 256 << 20 };

static bool starts_with(const void *bytes, size_t size, const char *magic)
{
    return size >= strlen(magic) && !memcmp(bytes, magic, strlen(magic));
}

bool decompress_recognizes(const void *bytes, size_t size)
{
    return starts_with(bytes, size, XZ_MAGIC) || starts_with(bytes, size, ZSTD_MAGIC) ||
           starts_with(bytes, size, GZIP_MAGIC);
}

static bool decompress_xz(const void *bytes, size_t size, struct buffer *out, uint64_t limit)
{
    lzma_stream stream = {.next_in = bytes, .avail_in = size};
    lzma_ret status = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
    while (status == LZMA_OK && out->size <= limit) {
        stream.next_out = buffer_reserve(out, STEP);
        stream.avail_out = STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        out->size += STEP - stream.avail_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

static bool decompress_zstd(const void *bytes, size_t size, struct buffer *out, uint64_t limit)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer input = {bytes, size, 0};
    bool finished = false, stuck = !context;
    while (!finished && !stuck && out->size <= limit) {
        ZSTD_outBuffer output = {buffer_reserve(out, STEP), STEP, 0};
        size_t wanted = ZSTD_decompressStream(context, &output, &input);
        out->size += output.pos;
        finished = !wanted && input.pos == size;
        stuck = ZSTD_isError(wanted) || (input.pos == size && output.pos < STEP);
    }
    ZSTD_freeDCtx(context);
    return finished;
}

/* libdeflate is three times as fast as zlib, but has to start again when it runs out of room. */
static bool decompress_zlib(const void *bytes, size_t size, struct buffer *out, uint64_t limit)
{
    enum { GROWTH = 8 };
    __typeof__(libdeflate_zlib_decompress) *unpack = starts_with(bytes, size, GZIP_MAGIC)
                                                         ? libdeflate_gzip_decompress
                                                         : libdeflate_zlib_decompress;
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    enum libdeflate_result status = state ? LIBDEFLATE_INSUFFICIENT_SPACE : LIBDEFLATE_BAD_DATA;
    size_t most = limit - out->size + 1, room = 0, made = 0;
    while (status == LIBDEFLATE_INSUFFICIENT_SPACE && room < most) {
        size_t guess = room ? GROWTH * room : out->capacity - out->size;
        room = MIN(MAX(guess, size + 1), most);
        status = unpack(state, bytes, size, buffer_reserve(out, room), room, &made);
    }
    libdeflate_free_decompressor(state);
    out->size += status == LIBDEFLATE_INSUFFICIENT_SPACE ? room : made;
    return status == LIBDEFLATE_SUCCESS;
}

uint64_t decompress_limit(uint64_t size)
{
    const uint64_t always = 128 << 20, never = UINT64_C(4) << 30, ratio = 256;
    return MAX(always, MIN(size, never / ratio) * ratio);
}

struct error *decompress(const void *bytes, size_t size, struct buffer *out)
{
    uint64_t limit = out->size + decompress_limit(size);
    bool whole = starts_with(bytes, size, XZ_MAGIC)     ? decompress_xz(bytes, size, out, limit)
                 : starts_with(bytes, size, ZSTD_MAGIC) ? decompress_zstd(bytes, size, out, limit)
                                                        : decompress_zlib(bytes, size, out, limit);
    if (out->size > limit)
        return decompress_refusal(size);
    return whole ? NULL : error_create("its compressed data is cut or corrupt");
}

struct error *decompress_refusal(uint64_t size)
{
    return error_create("its compressed data grows past %" PRIu64 " MiB, the limit for %" PRIu64
                        " bytes",
                        decompress_limit(size) >> 20, size);
}
