/* Reads and writes that continue after a signal or a short transfer. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "shared/base/buffer.h"
#include "shared/base/error.h"

/* Appends all that is left in `fd`, or fails with EFBIG past `limit` bytes. Works on /proc. */
struct error *file_read_fd(int fd, const char *name, size_t limit, struct buffer *out);
struct error *file_read(const char *path, size_t limit, struct buffer *out);

/* The first line of a small file, without its newline, or NULL. The caller frees it. */
char *file_read_line(const char *path_format, ...) PRINTF_LIKE(1, 2);

/* Whether exactly `size` bytes could be read. */
bool file_read_at(int fd, uint64_t offset, void *out, size_t size);

/* Leaves the cause of a failure in errno. */
bool file_write_all(int fd, const void *bytes, size_t size);

/* Whether that errno says that a disk, a quota or a limit on a file's size has been reached. */
bool file_is_full(int errnum);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* $TMPDIR, unless it is unset or empty. */
const char *file_temporary_folder(const char *fallback);

/* Part of an open file: all of it, or one member of an archive. */
struct file_span {
    int fd;
    uint64_t start, size;
};

/* Like file_read_at(), with `offset` counted from the span's start and bounded by its size. */
bool file_span_read(const struct file_span *span, uint64_t offset, void *out, size_t size);
