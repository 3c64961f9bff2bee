#include "agent/facts/jitdump.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "shared/base/clock.h"
#include "shared/base/file.h"

enum { JITDUMP_MAGIC = 0x4a695444, FILE_HEADER_SIZE = 40, FLAG_ARCH_TIMESTAMP = 1 };
enum { RECORD_LOAD, RECORD_MOVE, RECORD_DEBUG_INFO, RECORD_HEADER_SIZE = 16 };

/* V8 signs the header's padding, and adds the size of the ELF header that perf inject writes. */
#define V8_SIGNATURE 0xdeadbeef
enum { V8_LINE_BIAS = 0x40 };

void jitdump_init(struct jitdump *dump, struct jit_process *process)
{
    *dump = (struct jitdump){.process = process,
                             .file = {.fd = -1, .write.source = JIT_SOURCE_JITDUMP}};
}

void jitdump_deinit(struct jitdump *dump)
{
    jit_process_close(dump->process, &dump->file.fd);
    buffer_deinit(&dump->lines);
}

bool jitdump_is_marker(const struct jit_mapping *mapping)
{
    const char *name = strrchr(mapping->path, '/');
    return name && name[1] == 'j' && !fnmatch("/jit-[0-9]*.dump*", name, 0);
}

void jitdump_open(struct jitdump *dump, const struct jit_mapping *marker)
{
    /* A forked child has its parent's marker too, but not the code that the parent adds. */
    struct jit_process *process = dump->process;
    uint32_t writer = strtoul(strrchr(marker->path, '/') + strlen("/jit-"), NULL, 10);
    if (writer != process->own_pid)
        return;
    AUTO_CLOSE int fd = jit_process_open_mapped(process, marker);
    if (fd < 0)
        fd = jit_process_open(process, AT_FDCWD, marker->path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || file_is_same(&status, &dump->file.status))
        return;
    growing_file_adopt(&dump->file, process, take_fd(&fd));
    dump->file.status = status;
}

static bool read_file_header(struct jitdump *dump, struct cursor header)
{
    uint32_t magic = cursor_u32(&header);
    cursor_u32(&header); /* version */
    uint32_t size = cursor_u32(&header);
    cursor_u32(&header); /* machine */
    dump->line_bias = cursor_u32(&header) == V8_SIGNATURE ? V8_LINE_BIAS : 0;
    cursor_take(&header, 4 + 8); /* pid, time */
    dump->foreign_clock = cursor_u64(&header) & FLAG_ARCH_TIMESTAMP;
    if (header.failed)
        return false;
    if (magic != JITDUMP_MAGIC || size < FILE_HEADER_SIZE) {
        jit_process_trouble(dump->process, "its jitdump file has no valid header; have the runtime "
                                           "write a perf map instead");
        return false;
    }
    growing_file_advance(&dump->file, size);
    return true;
}

/*
 * The format does not name its clock. If a timestamp cannot be CLOCK_MONOTONIC, use the file's
 * times instead.
 */
static struct time_window record_time(struct jitdump *dump, uint64_t time)
{
    dump->foreign_clock |= time + NS_PER_SECOND < dump->process->started || time > clock_now();
    return dump->foreign_clock || !time ? dump->file.write.window
                                        : (struct time_window){time, time};
}

static void report_damage(struct jitdump *dump)
{
    jit_process_trouble(dump->process, "its jitdump file has a damaged record; have the runtime "
                                       "write a perf map instead");
}

static void read_debug_info(struct jitdump *dump, struct cursor record)
{
    dump->lines.size = 0;
    dump->lines_address = cursor_u64(&record);
    struct jit_line line = {.file = ""};
    for (uint64_t count = cursor_u64(&record); count && !record.failed; count--) {
        line.offset = cursor_u64(&record) - dump->line_bias - dump->lines_address;
        line.line = cursor_u32(&record);
        cursor_u32(&record); /* discriminator */
        const char *file = cursor_string(&record);
        if (strcmp(file, "\xff") != 0)
            line.file = file;
        jit_line_put(&dump->lines, &line);
        if (dump->lines.size > FACT_PIECE_SIZE)
            cursor_fail(&record);
    }
    if (record.failed)
        dump->lines.size = 0;
}

static void read_function(struct jitdump *dump, struct cursor record, struct jit_function function,
                          struct jit_batch *batch)
{
    cursor_take(&record, 4 + 4 + 8); /* pid, tid, vma */
    if (function.moved)
        cursor_u64(&record); /* the old address */
    function.address = cursor_u64(&record);
    function.size = cursor_u64(&record);
    function.index = cursor_u64(&record);
    function.name = function.moved ? "" : cursor_string(&record);
    if (!function.moved && function.address == dump->lines_address) {
        function.lines = cursor_over(dump->lines.bytes, dump->lines.size);
        dump->lines_address = 0;
    }
    if (record.failed)
        report_damage(dump);
    else if (function.size)
        jit_batch_add(batch, &function);
}

/*
 * Returns the size of the records that it consumed. For a record that is larger than a piece, the
 * start is enough.
 */
static uint64_t read_records(struct jitdump *dump, struct cursor piece, struct jit_batch *batch)
{
    uint64_t done = 0, in_file = dump->file.status.st_size - dump->file.offset;
    while (cursor_left(&piece) >= RECORD_HEADER_SIZE) {
        uint32_t type = cursor_u32(&piece), size = cursor_u32(&piece);
        uint64_t time = cursor_u64(&piece), body = size - RECORD_HEADER_SIZE;
        if (size < RECORD_HEADER_SIZE)
            report_damage(dump);
        if (size < RECORD_HEADER_SIZE || size > in_file - done ||
            (done && body > cursor_left(&piece)))
            break;
        struct cursor record =
            cursor_slice(&piece, body < cursor_left(&piece) ? body : cursor_left(&piece));
        if (type == RECORD_DEBUG_INFO) {
            read_debug_info(dump, record);
        } else if (type == RECORD_LOAD || type == RECORD_MOVE) {
            struct jit_function function = {.came = record_time(dump, time),
                                            .moved = type == RECORD_MOVE};
            read_function(dump, record, function, batch);
        }
        done += size;
    }
    return done;
}

void jitdump_poll(struct jitdump *dump, uint64_t limit)
{
    if (!growing_file_check(&dump->file, dump->process, "its jitdump file", limit))
        return;
    AUTO(jit_batch_finish) struct jit_batch batch = {dump->process, &dump->file, {0}};
    AUTO_BUFFER struct buffer bytes = {0};
    while (growing_file_peek(&dump->file, &bytes)) {
        struct cursor piece = cursor_over(bytes.bytes, bytes.size);
        if (!dump->file.offset) {
            if (!read_file_header(dump, piece))
                return;
            continue;
        }
        uint64_t done = read_records(dump, piece, &batch);
        if (!done) {
            dump->file.write.held = true;
            return;
        }
        growing_file_advance(&dump->file, done);
    }
}
