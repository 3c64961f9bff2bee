#include "host/capture/capture_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "shared/base/file.h"

static struct error *write_failure(const struct capture_writer *writer, int errnum)
{
    return error_remedy(error_errno(errnum, "cannot write %s", writer->path), "%s",
                        file_is_full(errnum)
                            ? "make room, or write to another disk"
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
    if (!draft_open(&writer->draft, path, 0600))
        return write_failure(writer, errno);
    writer->fd = writer->draft.fd;
    flock(writer->fd, LOCK_EX | LOCK_NB);

    struct capture_header header = {.version = CAPTURE_VERSION, .release = FARSTACK_VERSION};
    memcpy(header.magic, CAPTURE_MAGIC, sizeof(header.magic));
    writer->size = sizeof(header);
    return file_write_all(writer->fd, &header, sizeof(header)) ? NULL
                                                               : write_failure(writer, errno);
}

void capture_writer_deinit(struct capture_writer *writer)
{
    draft_deinit(&writer->draft);
    writer->fd = -1;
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

/* With a second link the file keeps its name until it is replaced. Not every disk has those. */
static struct error *keep_as_old(const char *path)
{
    AUTO_FREE char *old = must_format("%s.old", path);
    if (access(path, F_OK) || ((!unlink(old) || errno == ENOENT) && !link(path, old)) ||
        !rename(path, old))
        return NULL;
    return error_remedy(error_errno(errno, "cannot rename %s to %s", path, old),
                        "move it away, or choose another name with -o");
}

struct error *capture_writer_publish(struct capture_writer *writer, bool keep_old)
{
    if (keep_old)
        TRY(keep_as_old(writer->path));
    writer->is_published = draft_publish(&writer->draft, writer->path);
    return writer->is_published ? NULL : write_failure(writer, errno);
}

struct error *capture_writer_sync(struct capture_writer *writer)
{
    return fdatasync(writer->fd) && errno != EINVAL ? write_failure(writer, errno) : NULL;
}

bool capture_is_being_written(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}
