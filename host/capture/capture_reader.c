#include "host/capture/capture_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "shared/file.h"

static struct error *check_header(struct capture_reader *reader, const char *path)
{
    struct capture_header header;
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status))
        return error_remedy(error_errno(errno, "cannot open %s", path),
                            "name a capture, or make one with `farstack record`");
    if (!S_ISREG(status.st_mode) || !file_read_at(reader->fd, 0, &header, sizeof(header)) ||
        memcmp(header.magic, CAPTURE_MAGIC, sizeof(header.magic)) != 0)
        return error_create("%s is not a farstack capture; make one with `farstack record`", path);
    if (header.version > CAPTURE_VERSION)
        return error_create("%s has format version %u, and this farstack reads up to %d; use "
                            "farstack %.*s or later",
                            path, header.version, CAPTURE_VERSION, (int)sizeof(header.release),
                            header.release);
    capture_reader_rewind(reader);
    return NULL;
}

struct error *capture_reader_open(struct capture_reader *reader, const char *path)
{
    *reader = (struct capture_reader){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    return check_header(reader, path);
}

struct error *capture_reader_share(struct capture_reader *reader, int fd, const char *path)
{
    *reader = (struct capture_reader){.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    return check_header(reader, path);
}

void capture_reader_deinit(struct capture_reader *reader)
{
    close_at(&reader->fd);
    buffer_deinit(&reader->contents);
}

void capture_reader_rewind(struct capture_reader *reader)
{
    reader->offset = sizeof(struct capture_header);
    reader->damaged = 0;
}

static bool has_bytes(struct capture_reader *reader, uint64_t wanted)
{
    struct stat status;
    if (capture_reader_leftover(reader) < wanted && !fstat(reader->fd, &status))
        reader->size = status.st_size;
    return capture_reader_leftover(reader) >= wanted;
}

static bool is_header(const struct block_header *header)
{
    return header->marker == BLOCK_MARKER && header->size <= BLOCK_MAX_SIZE &&
           header->header_check == block_header_check(header);
}

/* Passes over bytes up to the next header, or as many as one read shows to hold none. */
static bool skip_damage(struct capture_reader *reader)
{
    uint8_t bytes[1 << 14];
    size_t size = MIN(capture_reader_leftover(reader), sizeof(bytes)), skipped = 1;
    if (!file_read_at(reader->fd, reader->offset, bytes, size))
        return false;
    for (struct block_header header; skipped + sizeof(header) <= size; skipped++) {
        if (is_header(memcpy(&header, bytes + skipped, sizeof(header))))
            break;
    }
    reader->offset += skipped;
    reader->damaged += skipped;
    return true;
}

bool capture_reader_next(struct capture_reader *reader)
{
    struct block_header *header = &reader->header;
    while (has_bytes(reader, sizeof(*header)) &&
           file_read_at(reader->fd, reader->offset, header, sizeof(*header))) {
        if (is_header(header)) {
            if (!has_bytes(reader, sizeof(*header) + header->size))
                return false;
            reader->offset += sizeof(*header) + header->size;
            return true;
        }
        if (!skip_damage(reader))
            return false;
    }
    return false;
}

bool capture_reader_load(struct capture_reader *reader)
{
    size_t size = reader->header.size;
    reader->contents.size = 0;
    uint8_t *bytes = buffer_reserve(&reader->contents, size);
    if (!file_read_at(reader->fd, reader->offset - size, bytes, size) ||
        XXH3_64bits(bytes, size) != reader->header.checksum) {
        reader->damaged += sizeof(reader->header) + size;
        return false;
    }
    reader->contents.size = size;
    return true;
}
