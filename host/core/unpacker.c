#include "host/core/unpacker.h"

#include <dlfcn.h>
#include <errno.h>
#include <lzma.h>
#include <sys/param.h>
#include <zstd.h>

#include "shared/base/buffer.h"

enum { READ_SIZE = 128 << 10, XZ_MEMORY_LIMIT = 256 << 20, LZ4_API_VERSION = 100 };
enum format { FORMAT_ZSTD, FORMAT_XZ, FORMAT_LZ4, FORMAT_PLAIN };

/* Only older releases of systemd use LZ4, so its library is loaded when it is needed. */
struct lz4 {
    void *state;
    size_t (*create)(void **state, unsigned version);
    size_t (*destroy)(void *state);
    size_t (*decompress)(void *state, void *out, size_t *out_size, const void *in, size_t *in_size,
                         const void *options);
    unsigned (*is_error)(size_t result);
};

struct unpacker {
    int fd;
    enum format format;
    struct buffer input;
    size_t used; /* of the input */
    bool has_ended;
    ZSTD_DCtx *zstd;
    lzma_stream xz;
    struct lz4 lz4;
};

static enum format format_of(struct cursor head)
{
    static const uint32_t magics[] = {ZSTD_MAGICNUMBER, 0x587a37fd, 0x184d2204};
    uint32_t magic = cursor_u32(&head);
    for (enum format format = 0; format < ARRAY_SIZE(magics); format++) {
        if (magic == magics[format])
            return format;
    }
    return FORMAT_PLAIN;
}

bool unpacker_recognizes(struct cursor head)
{
    return format_of(head) != FORMAT_PLAIN;
}

static struct error *load_lz4(struct lz4 *lz4)
{
    void *library = dlopen("liblz4.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library || !(lz4->create = dlsym(library, "LZ4F_createDecompressionContext")) ||
        !(lz4->destroy = dlsym(library, "LZ4F_freeDecompressionContext")) ||
        !(lz4->decompress = dlsym(library, "LZ4F_decompress")) ||
        !(lz4->is_error = dlsym(library, "LZ4F_isError")))
        return error_create("cannot load liblz4: %s; install liblz4-1", dlerror());
    lz4->create(&lz4->state, LZ4_API_VERSION);
    return NULL;
}

struct error *unpacker_create(int fd, struct cursor head, struct unpacker **out)
{
    AUTO_FREE struct unpacker *unpacker = must_calloc(1, sizeof(*unpacker));
    unpacker->fd = fd;
    unpacker->format = format_of(head);
    if (unpacker->format == FORMAT_LZ4)
        TRY(load_lz4(&unpacker->lz4));
    if ((unpacker->format == FORMAT_LZ4 && !unpacker->lz4.state) ||
        (unpacker->format == FORMAT_ZSTD && !(unpacker->zstd = ZSTD_createDCtx())) ||
        (unpacker->format == FORMAT_XZ &&
         lzma_stream_decoder(&unpacker->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED)))
        return error_create("there is no memory to unpack it");
    buffer_put(&unpacker->input, head.at, cursor_left(&head));
    *out = TAKE(unpacker);
    return NULL;
}

void unpacker_destroy(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    ZSTD_freeDCtx(unpacker->zstd);
    lzma_end(&unpacker->xz);
    if (unpacker->lz4.state)
        unpacker->lz4.destroy(unpacker->lz4.state);
    buffer_deinit(&unpacker->input);
    free(unpacker);
}

/* The sizes come in as the room, and go out as what was used. False if it cannot go on. */
static bool step(struct unpacker *unpacker, uint8_t *in, size_t *in_size, uint8_t *out,
                 size_t *out_size)
{
    if (unpacker->format == FORMAT_ZSTD) {
        ZSTD_inBuffer from = {in, *in_size, 0};
        ZSTD_outBuffer to = {out, *out_size, 0};
        size_t result = ZSTD_decompressStream(unpacker->zstd, &to, &from);
        *in_size = from.pos, *out_size = to.pos;
        return !ZSTD_isError(result);
    }
    if (unpacker->format == FORMAT_XZ) {
        lzma_stream *xz = &unpacker->xz;
        xz->next_in = in, xz->avail_in = *in_size, xz->next_out = out, xz->avail_out = *out_size;
        lzma_ret result = lzma_code(xz, LZMA_RUN);
        *in_size -= xz->avail_in, *out_size -= xz->avail_out;
        return result == LZMA_OK;
    }
    if (unpacker->format == FORMAT_LZ4) {
        const struct lz4 *lz4 = &unpacker->lz4;
        if (!lz4->is_error(lz4->decompress(lz4->state, out, out_size, in, in_size, NULL)))
            return true;
        *in_size = *out_size = 0;
        return false;
    }
    *in_size = *out_size = MIN(*in_size, *out_size);
    memcpy(out, in, *out_size);
    return true;
}

size_t unpacker_read(struct unpacker *unpacker, void *out, size_t size)
{
    struct buffer *input = &unpacker->input;
    size_t done = 0;
    while (done < size && !unpacker->has_ended) {
        if (unpacker->used == input->size) {
            unpacker->used = input->size = 0;
            uint8_t *room = buffer_reserve(input, READ_SIZE);
            ssize_t count = TEMP_FAILURE_RETRY(read(unpacker->fd, room, READ_SIZE));
            input->size = MAX(count, 0);
        }
        size_t taken = input->size - unpacker->used, given = size - done;
        bool goes_on =
            step(unpacker, input->bytes + unpacker->used, &taken, (uint8_t *)out + done, &given);
        unpacker->used += taken;
        done += given;
        unpacker->has_ended = !goes_on || (!taken && !given);
    }
    return done;
}
