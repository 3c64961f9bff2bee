#include "shared/base/file.h"

#include <errno.h>
#include <fcntl.h>

struct error *file_read_fd(int fd, const char *name, size_t limit, struct buffer *out)
{
    enum { STEP = 4096 };
    for (size_t total = 0; total <= limit;) {
        uint8_t *room = buffer_reserve(out, STEP);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, out->capacity - out->size));
        if (got <= 0)
            return got ? error_errno(errno, "cannot read %s", name) : NULL;
        out->size += got;
        total += got;
    }
    return error_errno(EFBIG, "cannot read %s", name);
}

struct error *file_read(const char *path, size_t limit, struct buffer *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    return file_read_fd(fd, path, limit, out);
}

char *file_read_line(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = must_vformat(path_format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer contents = {0};
    AUTO_ERROR struct error *error = file_read(path, 1 << 16, &contents);
    if (error)
        return NULL;
    const char *text = buffer_string(&contents);
    return must_strndup(text, strcspn(text, "\n"));
}

bool file_read_at(int fd, uint64_t offset, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, size - done, offset + done));
        if (got <= 0)
            return false;
        done += got;
    }
    return true;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (wrote < 0)
            return false;
        done += wrote;
    }
    return true;
}

bool file_is_full(int errnum)
{
    return errnum == ENOSPC || errnum == EDQUOT || errnum == EFBIG;
}

const char *file_temporary_folder(const char *fallback)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : fallback;
}

bool file_span_read(const struct file_span *span, uint64_t offset, void *out, size_t size)
{
    return offset <= span->size && size <= span->size - offset &&
           file_read_at(span->fd, span->start + offset, out, size);
}
