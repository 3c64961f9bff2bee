#include "host/output/gzip_stream.h"

#define ZLIB_CONST
#include <zlib.h>

#include "shared/base/alloc.h"

/* Higher levels take three times as long, and save only a tenth of the size. */
enum { LEVEL = 3, GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8, MOST_AT_ONCE = 1 << 30 };

struct gzip_stream {
    z_stream zlib;
    FILE *out;
};

static void pump(struct gzip_stream *stream, int flush)
{
    unsigned char block[1 << 14];
    do {
        stream->zlib.next_out = block;
        stream->zlib.avail_out = sizeof(block);
        deflate(&stream->zlib, flush);
        fwrite(block, 1, sizeof(block) - stream->zlib.avail_out, stream->out);
    } while (!stream->zlib.avail_out);
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
    struct gzip_stream *stream = cookie;
    stream->zlib.next_in = (const void *)bytes;
    for (size_t left = size; left;) {
        stream->zlib.avail_in = left < MOST_AT_ONCE ? left : MOST_AT_ONCE;
        left -= stream->zlib.avail_in;
        pump(stream, Z_NO_FLUSH);
    }
    return ferror(stream->out) ? 0 : (ssize_t)size;
}

static int finish(void *cookie)
{
    AUTO_FREE struct gzip_stream *stream = cookie;
    pump(stream, Z_FINISH);
    deflateEnd(&stream->zlib);
    return 0;
}

static void *allocate(void *context __attribute__((unused)), unsigned count, unsigned size)
{
    return must_calloc(count, size);
}

FILE *gzip_stream_open(FILE *out)
{
    struct gzip_stream *stream = must_malloc(sizeof(*stream));
    *stream = (struct gzip_stream){.zlib.zalloc = allocate, .out = out};
    FILE *file =
        fopencookie(stream, "w", (cookie_io_functions_t){.write = write_bytes, .close = finish});
    /* With these arguments, either fails only for lack of memory. */
    if (!file || deflateInit2(&stream->zlib, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                              Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    return file;
}
