#include "host/capture/capture_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "shared/file.h"

static struct error *write_failure(const struct capture_writer *writer, int errnum)
{
    bool full = errnum == ENOSPC || errnum == EDQUOT || errnum == EFBIG;
    return error_remedy(error_errno(errnum, "cannot write %s", writer->path), "%s",
                        full ? "make room, or choose another place with -o"
                             : "choose a file in a folder that you can write to, with -o");
}

struct error *capture_writer_init(struct capture_writer *writer, const char *path)
{
    *writer = CAPTURE_WRITER_NONE;
    writer->path = must_strdup(path);
    struct stat existing;
    if (!stat(path, &existing) && !S_ISREG(existing.st_mode))
        return error_create("cannot write %s: it is not a regular file; name a file with -o", path);

    /* Only its owner may read a capture: it holds kernel addresses, and perhaps raw stacks. */
    AUTO_FREE char *temporary = must_format("%s.XXXXXX", path);
    writer->fd = mkostemp(temporary, O_CLOEXEC | O_APPEND);
    if (writer->fd < 0)
        return write_failure(writer, errno);
    writer->temporary = TAKE(temporary);

    struct capture_header header = {.version = CAPTURE_VERSION, .release = FARSTACK_VERSION};
    memcpy(header.magic, CAPTURE_MAGIC, sizeof(header.magic));
    writer->size = sizeof(header);
    return file_write_all(writer->fd, &header, sizeof(header)) ? NULL
                                                               : write_failure(writer, errno);
}

void capture_writer_deinit(struct capture_writer *writer)
{
    if (writer->temporary)
        unlink(writer->temporary);
    close_at(&writer->fd);
    free(TAKE(writer->temporary));
    free(TAKE(writer->path));
}

struct error *capture_writer_add(struct capture_writer *writer, enum block_kind kind,
                                 const void *bytes, size_t size)
{
    if (size > BLOCK_MAX_SIZE)
        return error_create("cannot write %s: a block of %zu bytes is too large; record for less "
                            "time",
                            writer->path, size);
    struct block_header header = {BLOCK_MARKER, kind, size, 0, XXH3_64bits(bytes, size)};
    header.header_check = block_header_check(&header);
    if (file_write_all(writer->fd, &header, sizeof(header)) &&
        file_write_all(writer->fd, bytes, size)) {
        writer->size += sizeof(header) + size;
        return NULL;
    }
    struct error *error = write_failure(writer, errno);
    if (ftruncate(writer->fd, writer->size))
        return error_prefix(error, "the capture ends with part of a block");
    return error;
}

struct error *capture_writer_add_fact(struct capture_writer *writer, struct message_writer *fact)
{
    const struct buffer *bytes = message_finish(fact);
    return capture_writer_add(writer, BLOCK_FACT, bytes->bytes, bytes->size);
}

struct error *capture_writer_publish(struct capture_writer *writer, bool keep_old)
{
    AUTO_FREE char *old = must_format("%s.old", writer->path);
    if (keep_old && rename(writer->path, old) && errno != ENOENT)
        return error_remedy(error_errno(errno, "cannot rename %s to %s", writer->path, old),
                            "move it away, or choose another name with -o");
    if (rename(writer->temporary, writer->path))
        return write_failure(writer, errno);
    free(TAKE(writer->temporary));
    return NULL;
}

struct error *capture_writer_sync(struct capture_writer *writer)
{
    return fdatasync(writer->fd) && errno != EINVAL ? write_failure(writer, errno) : NULL;
}
