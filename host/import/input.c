#include "host/import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include "host/capture/capture_format.h"
#include "shared/base/cursor.h"
#include "shared/base/file.h"

enum { MAGIC_SIZE = 8, COPY_SIZE = 256 << 10 };

struct head {
    uint8_t bytes[PERF_PIPE_HEADER_SIZE];
    size_t size;
};

/* Reads until `size` bytes have come or the input ends. Negative on an error, with errno set. */
static ssize_t input_read(int fd, void *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(fd, (char *)out + done, size - done);
        if (!got)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got < 0 ? 0 : got;
    }
    return done;
}

static bool starts_with(const struct head *head, const char *magic)
{
    return head->size >= strlen(magic) && !memcmp(head->bytes, magic, strlen(magic));
}

static struct error *read_head(const struct input *input, struct head *head)
{
    ssize_t size = input_read(input->fd, head->bytes, sizeof(head->bytes));
    head->size = size < 0 ? 0 : size;
    return size < 0 ? error_errno(errno, "cannot read %s", input->name) : NULL;
}

static struct error *identify(struct input *input, const struct head *head)
{
    struct cursor cursor = cursor_over(head->bytes, head->size);
    cursor_take(&cursor, MAGIC_SIZE);
    const char *problem = NULL;
    if (head->size >= MAGIC_SIZE && capture_magic_is_near(head->bytes))
        input->kind = INPUT_CAPTURE;
    else if (starts_with(head, PERF_MAGIC))
        input->kind =
            cursor_u64(&cursor) == PERF_PIPE_HEADER_SIZE ? INPUT_PERF_PIPE : INPUT_PERF_FILE;
    else if (starts_with(head, "2ELIFREP"))
        problem = "it is a big-endian perf.data, and only little-endian ones are supported";
    else if (starts_with(head, "PERFFILE") || starts_with(head, "ELIFFREP"))
        problem = "it is a perf.data of format 1, from before Linux 3.4; record with a newer perf";
    else if (starts_with(head, "SIMPLEPERF"))
        problem = "it is the output of `simpleperf report-sample`; give the perf.data itself";
    else if (!head->size)
        problem = "it is empty; give a capture or a perf.data";
    else
        problem = "it is not a farstack capture, nor a perf.data of perf, simpleperf or hiperf";
    return problem ? error_create("cannot read %s: %s", input->name, problem) : NULL;
}

static struct error *spool_failed(const struct input *input)
{
    return error_remedy(error_errno(errno, "cannot make a temporary copy of %s", input->name),
                        "set TMPDIR to a folder with room for it");
}

static struct error *start_spool(const struct input *input, int *fd)
{
    AUTO_FREE char *path = must_format("%s/farstack-XXXXXX", file_temporary_folder("/var/tmp"));
    *fd = mkostemp(path, O_CLOEXEC);
    return *fd < 0 || unlink(path) ? spool_failed(input) : NULL;
}

static void adopt_spool(struct input *input, int *spool)
{
    close_at(&input->fd);
    input->fd = take_fd(spool);
    lseek(input->fd, 0, SEEK_SET);
}

static bool is_regular(int fd)
{
    struct stat status;
    return !fstat(fd, &status) && S_ISREG(status.st_mode);
}

static struct error *make_seekable(struct input *input, const struct head *head)
{
    if (is_regular(input->fd))
        return NULL;
    AUTO_CLOSE int spool = -1;
    TRY(start_spool(input, &spool));
    AUTO_FREE void *piece = must_malloc(COPY_SIZE);
    memcpy(piece, head->bytes, head->size);
    for (ssize_t size = head->size; size; size = input_read(input->fd, piece, COPY_SIZE)) {
        if (size < 0)
            return error_errno(errno, "cannot read %s", input->name);
        if (!file_write_all(spool, piece, size))
            return spool_failed(input);
    }
    adopt_spool(input, &spool);
    return NULL;
}

static void close_gzip(gzFile *file)
{
    if (*file)
        gzclose(*file);
}

/* A damaged archive yields the bytes before the damage, which then read as a truncated file. */
static struct error *gunzip(struct input *input, struct head *head)
{
    TRY(make_seekable(input, head));
    lseek(input->fd, 0, SEEK_SET);
    AUTO(close_gzip) gzFile packed = gzdopen(take_fd(&input->fd), "rb");
    int size = packed ? gzread(packed, head->bytes, sizeof(head->bytes)) : -1;
    if (size <= 0)
        return error_create("cannot read %s: it is a damaged or empty gzip file", input->name);
    head->size = size;
    TRY(identify(input, head));

    AUTO_CLOSE int spool = -1;
    TRY(start_spool(input, &spool));
    AUTO_FREE void *piece = must_malloc(COPY_SIZE);
    memcpy(piece, head->bytes, size);
    for (; size > 0; size = gzread(packed, piece, COPY_SIZE)) {
        if (!file_write_all(spool, piece, size))
            return spool_failed(input);
    }
    adopt_spool(input, &spool);
    return read_head(input, head);
}

static struct error *enter_folder(struct input *input)
{
    struct stat status;
    if (fstat(input->fd, &status) || !S_ISDIR(status.st_mode))
        return NULL;
    input->folder = take_fd(&input->fd);
    input->fd = openat(input->folder, "data", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (input->fd < 0 && errno != ENOENT)
        return error_errno(errno, "cannot open %s/data", input->name);
    return is_regular(input->fd) ? NULL
                                 : error_create("cannot read %s: it is a folder that perf did not "
                                                "write; name a capture or a perf.data",
                                                input->name);
}

struct error *input_open(struct input *input, const char *path)
{
    bool is_stdin = !strcmp(path, "-");
    *input = (struct input){.folder = -1, .name = is_stdin ? "standard input" : path};
    input->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (input->fd < 0)
        return error_remedy(error_errno(errno, "cannot open %s", input->name),
                            "name a capture or a perf.data, or make one with `farstack record`");
    TRY(enter_folder(input));
    input->is_named_file = !is_stdin && is_regular(input->fd);
    if (isatty(input->fd))
        return error_create("cannot read %s: it is a terminal; pipe a recording into it, or name "
                            "a file",
                            input->name);
    struct head head;
    TRY(read_head(input, &head));
    if (starts_with(&head, "\x1f\x8b"))
        return gunzip(input, &head);
    TRY(identify(input, &head));
    return input->kind == INPUT_PERF_PIPE ? NULL : make_seekable(input, &head);
}

void input_deinit(struct input *input)
{
    close_at(&input->fd);
    close_at(&input->folder);
}

bool input_is_perf_data(const char *path)
{
    struct stat status;
    AUTO_FREE char *inner = must_format("%s/data", path);
    if (!stat(inner, &status))
        path = inner;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    AUTO(close_gzip) gzFile file = gzopen(path, "rbe");
    char magic[MAGIC_SIZE];
    return file && gzread(file, magic, sizeof(magic)) == sizeof(magic) &&
           !memcmp(magic, PERF_MAGIC, sizeof(magic));
}
