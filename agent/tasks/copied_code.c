#include "agent/tasks/copied_code.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "agent/tasks/file_finder.h"
#include "shared/binary/elf_reader.h"

/* Comparing it all would hold up the rings: Node.js copies 24 MiB. */
enum { PROBES = 32, PROBE_SIZE = 128, MAX_SEGMENTS = 32 };

enum copy_verdict copied_code_compare(struct mapped_files *files, uint32_t tid,
                                      const struct mapping *original)
{
    struct file_span span;
    AUTO_ERROR struct error *error = mapped_files_open(files, original->file, &span);
    AUTO_CLOSE int fd __attribute__((unused)) = span.fd;
    if (error || original->offset >= span.size)
        return COPY_DIFFERENT;
    uint64_t size = MIN(original->end - original->start, span.size - original->offset);
    for (uint64_t at = 0; at < size; at += MAX(PROBE_SIZE, size / PROBES)) {
        uint8_t in_file[PROBE_SIZE], in_memory[PROBE_SIZE];
        size_t length = MIN(PROBE_SIZE, size - at);
        struct iovec local = {in_memory, length};
        struct iovec remote = {(void *)(uintptr_t)(original->start + at), length};
        ssize_t got = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
        if (got < 0 && (errno == EPERM || errno == ENOSYS))
            return COPY_FORBIDDEN;
        if (got != (ssize_t)length ||
            !file_span_read(&span, original->offset + at, in_file, length) ||
            memcmp(in_file, in_memory, length) != 0)
            return COPY_DIFFERENT;
    }
    return COPY_EQUAL;
}

/* Segments can share a page of the file, so there may be several. */
static bool may_be_mapped_by(const Elf64_Phdr *segment, const struct map_event *map)
{
    return segment->p_type == PT_LOAD && segment->p_offset < map->offset + map->size &&
           map->offset < segment->p_offset + segment->p_filesz &&
           !(segment->p_flags & PF_X) == (map->kind == MAP_DATA);
}

static void deliver_overlaps(const struct event *neighbour, const Elf64_Phdr *code, uint64_t bias,
                             const mapping_list *copies, const struct event_sink *sink)
{
    uint64_t page = sysconf(_SC_PAGESIZE), address = bias + code->p_vaddr;
    vector_for_each (copy, copies) {
        uint64_t from = MAX(copy->start, address / page * page);
        uint64_t to = MIN(copy->end, roundup(address + code->p_filesz, page));
        struct event original = *neighbour;
        original.map.kind = MAP_FILE_CODE;
        original.map.start = from;
        original.map.size = to - from;
        original.map.offset = code->p_offset + from - address;
        if (from < to)
            sink->deliver(sink->context, &original);
    }
}

void copied_code_find_originals(const struct event *neighbour, const mapping_list *copies,
                                const struct event_sink *sink)
{
    const struct map_event *map = &neighbour->map;
    struct stat status;
    AUTO_CLOSE int fd = copies->count ? file_finder_open(neighbour, &status) : -1;
    struct elf_reader file;
    if (fd < 0 || !elf_reader_over_span(&file, &(struct file_span){fd, 0, status.st_size}))
        return;
    Elf64_Phdr segment, code;
    for (unsigned i = 0; i < MAX_SEGMENTS && elf_reader_segment(&file, i, &segment); i++) {
        if (!may_be_mapped_by(&segment, map))
            continue;
        uint64_t bias = map->start - map->offset + segment.p_offset - segment.p_vaddr;
        for (unsigned k = 0; k < MAX_SEGMENTS && elf_reader_segment(&file, k, &code); k++) {
            if (code.p_type == PT_LOAD && code.p_flags & PF_X)
                deliver_overlaps(neighbour, &code, bias, copies, sink);
        }
    }
}
