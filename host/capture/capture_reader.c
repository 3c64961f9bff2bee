#include "host/capture/capture_reader.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "host/base/notice.h"
#include "host/base/version.h"
#include "shared/base/file.h"

static bool is_header(const struct block_header *header)
{
    return header->marker == BLOCK_MARKER && header->size <= BLOCK_MAX_SIZE &&
           header->header_check == block_header_check(header);
}

static bool starts_like_a_capture(int fd, const struct capture_header *header)
{
    struct block_header first;
    return !memcmp(header->magic, CAPTURE_MAGIC, sizeof(header->magic)) ||
           (capture_magic_is_near(header->magic) &&
            file_read_at(fd, sizeof(*header), &first, sizeof(first)) && is_header(&first));
}

static bool has_sound_release(const struct capture_header *header)
{
    const char *release = header->release, *end = release + sizeof(header->release), *at = release;
    while (at < end && isascii(*at) && isgraph(*at))
        at++;
    while (at < end && !*at)
        at++;
    return at == end && *release >= '0' && *release <= '9';
}

static struct error *check_version(struct capture_reader *reader, const char *path,
                                   const struct capture_header *header)
{
    AUTO_FREE char *release = must_strndup(header->release, sizeof(header->release));
    bool has_release = has_sound_release(header), is_newer = header->version > CAPTURE_VERSION;
    /* No release up to this one writes a newer format, so the version number must be damaged. */
    if (is_newer && (!has_release || strverscmp(release, FARSTACK_VERSION) > 0))
        return version_refusal(path, "format", header->version, CAPTURE_VERSION,
                               has_release ? release : "");
    reader->has_damaged_header = is_newer || !header->version || !has_release ||
                                 memcmp(header->magic, CAPTURE_MAGIC, sizeof(header->magic)) != 0;
    return NULL;
}

static struct error *check_header(struct capture_reader *reader, const char *path)
{
    struct capture_header header = {0};
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status))
        return error_remedy(error_errno(errno, "cannot open %s", path),
                            "name a capture, or make one with `farstack record`");
    size_t size = MIN((uint64_t)status.st_size, sizeof(header));
    if (!S_ISREG(status.st_mode) || !file_read_at(reader->fd, 0, &header, size) ||
        !starts_like_a_capture(reader->fd, &header))
        return error_create("%s is not a farstack capture; make one with `farstack record`", path);
    if (size < sizeof(header))
        return error_create("%s is cut short within its header, and holds nothing; copy it again",
                            path);
    TRY(check_version(reader, path, &header));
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
    reader->size = 0; /* a failed write is taken back, so the file can shrink */
    reader->damaged = reader->has_damaged_header ? sizeof(struct capture_header) : 0;
}

static bool has_bytes(struct capture_reader *reader, uint64_t wanted)
{
    struct stat status;
    if (capture_reader_leftover(reader) < wanted && !fstat(reader->fd, &status))
        reader->size = status.st_size;
    return capture_reader_leftover(reader) >= wanted;
}

/* Skips to the next block header, or to the end of one read if that contains none. */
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

char *capture_reader_describe_damage(const struct capture_reader *reader)
{
    if (reader->damaged)
        return must_strdup(NOTICE_DAMAGED "; all that could be read is used, and the rest "
                                          "of each damaged segment is lost");
    if (capture_reader_leftover(reader))
        return must_format(NOTICE_CUT_SHORT "; all but its last %" PRIu64 " bytes is used",
                           capture_reader_leftover(reader));
    return NULL;
}
