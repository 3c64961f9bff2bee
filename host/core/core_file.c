#include "host/core/core_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

enum { BLOCK_SIZE = 128 << 10 };

struct error *core_file_init(struct core_file *file, int fd, struct cursor head)
{
    struct stat status;
    *file = (struct core_file){.input = fd, .spool = -1, .size = UINT64_MAX};
    file->can_rewind = !fstat(fd, &status) && S_ISREG(status.st_mode);
    if (file->can_rewind && !unpacker_recognizes(head)) {
        file->size = status.st_size;
        return NULL;
    }
    const char *folder = file_temporary_folder("/var/tmp");
    AUTO_FREE char *path = must_format("%s/farstack-core-XXXXXX", folder);
    file->spool = mkostemp(path, O_CLOEXEC);
    if (file->spool < 0)
        return error_remedy(error_errno(errno, "cannot make a file in %s", folder), "set TMPDIR");
    unlink(path);
    return unpacker_create(fd, head, &file->unpacker);
}

void core_file_deinit(struct core_file *file)
{
    close_at(&file->spool);
    unpacker_destroy(file->unpacker);
    vector_deinit(&file->wanted);
    address_space_deinit(&file->spooled);
    error_destroy(file->error);
}

static uint64_t clamp(const struct core_file *file, uint64_t offset, uint64_t size)
{
    return offset < file->size ? MIN(size, file->size - offset) : 0;
}

/* How many bytes from `offset` on are in the spool, up to `size`. */
static uint64_t count_spooled(const struct core_file *file, uint64_t offset, uint64_t size)
{
    uint64_t at = offset;
    for (const struct mapping *part;
         at - offset < size && (part = address_space_find(&file->spooled, at));)
        at = part->end;
    return MIN(at - offset, size);
}

void core_file_want(struct core_file *file, uint64_t offset, uint64_t size)
{
    if (file->spool < 0)
        return;
    size = clamp(file, offset, size);
    uint64_t had = count_spooled(file, offset, size);
    if (had < size)
        vector_push(&file->wanted, (struct mapping){offset + had, offset + size, 0, NULL});
}

static void rewind_stream(struct core_file *file)
{
    uint8_t head[sizeof(uint32_t)];
    struct unpacker *unpacker = NULL;
    if (!file->can_rewind || !file_read_at(file->input, 0, head, sizeof(head)) ||
        lseek(file->input, sizeof(head), SEEK_SET) < 0)
        return;
    file->error = unpacker_create(file->input, cursor_over(head, sizeof(head)), &unpacker);
    unpacker_destroy(file->unpacker);
    file->unpacker = unpacker;
    file->position = 0;
}

static void advance(struct core_file *file, uint64_t end, bool keeps, uint8_t *block)
{
    uint64_t start = file->position;
    while (!file->error && file->position < MIN(end, file->size)) {
        size_t wanted = MIN(end - file->position, BLOCK_SIZE);
        size_t size = unpacker_read(file->unpacker, block, wanted);
        if (keeps && (lseek(file->spool, (off_t)file->position, SEEK_SET) < 0 ||
                      !file_write_all(file->spool, block, size)))
            file->error = error_remedy(error_errno(errno, "cannot write a temporary file"),
                                       "set TMPDIR to a folder with more room");
        file->position += size;
        if (size < wanted)
            file->size = file->position;
    }
    if (keeps && !file->error)
        address_space_map(&file->spooled, &(struct mapping){start, file->position, 0, NULL});
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

static void spool_wanted(struct core_file *file)
{
    if (!file->wanted.count || file->error)
        return;
    vector_sort(&file->wanted, compare_starts);
    if (file->wanted.items[0].start < file->position)
        rewind_stream(file);
    AUTO_FREE uint8_t *block = must_malloc(BLOCK_SIZE);
    vector_for_each (range, &file->wanted) {
        advance(file, range->start, false, block);
        advance(file, range->end, true, block);
    }
    file->wanted.count = 0;
}

struct file_span core_file_span(struct core_file *file, uint64_t offset, uint64_t size)
{
    if (file->spool < 0)
        return (struct file_span){file->input, offset, clamp(file, offset, size)};
    core_file_want(file, offset, size);
    spool_wanted(file);
    return (struct file_span){file->spool, offset,
                              count_spooled(file, offset, clamp(file, offset, size))};
}

size_t core_file_read(struct core_file *file, uint64_t offset, void *out, size_t size)
{
    struct file_span span = core_file_span(file, offset, size);
    return file_span_read(&span, 0, out, span.size) ? span.size : 0;
}
