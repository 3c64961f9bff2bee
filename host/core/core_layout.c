#include "host/core/core_layout.h"

#include <sys/param.h>

enum { MAX_NOTES_SIZE = 256 << 20, MAX_SEGMENTS = 1 << 20 };

void core_layout_deinit(struct core_layout *layout)
{
    vector_deinit(&layout->segments);
    vector_deinit(&layout->files);
    vector_deinit(&layout->threads);
    buffer_deinit(&layout->notes);
}

static void read_status(struct core_layout *layout, struct cursor note)
{
    size_t word = arch_word_size(layout->arch);
    struct stopped_thread thread = {0};
    cursor_take(&note, 3 * sizeof(uint32_t));
    uint16_t signal = cursor_u16(&note);
    cursor_take(&note, sizeof(uint16_t) + 2 * word);
    thread.tid = cursor_u32(&note);
    cursor_take(&note, 3 * sizeof(uint32_t) + 8 * word); /* other IDs, and four times */
    /* Every thread has the signal's number, and the first is the one that took it. */
    if (!layout->threads.count && crash_signal_name(signal))
        thread.signal.number = signal;
    if (stopped_thread_set_registers(&thread, layout->arch, note.at, cursor_left(&note)))
        vector_push(&layout->threads, thread);
}

static void read_signal(struct core_layout *layout, struct cursor note)
{
    struct cursor number = note;
    struct stopped_thread *first = layout->threads.items;
    if (layout->threads.count == 1 && first->signal.number &&
        first->signal.number == cursor_u32(&number))
        stopped_thread_set_signal(first, note.at, cursor_left(&note));
}

static void read_process(struct core_layout *layout, struct cursor note)
{
    cursor_take(&note, arch_word_size(layout->arch) == sizeof(uint64_t) ? 24 : 12);
    layout->pid = cursor_u32(&note);
    cursor_take(&note, 3 * sizeof(uint32_t));
    cursor_read(&note, layout->name, sizeof(layout->name) - 1);
    cursor_read(&note, layout->arguments, sizeof(layout->arguments) - 1);
}

static void read_auxv(struct core_layout *layout, struct cursor note)
{
    while (cursor_left(&note)) {
        uint64_t key = cursor_uint(&note, arch_word_size(layout->arch));
        uint64_t value = cursor_uint(&note, arch_word_size(layout->arch));
        if (key == AT_SYSINFO_EHDR)
            layout->vdso = value;
    }
}

static void read_files(struct core_layout *layout, struct cursor note)
{
    size_t word = arch_word_size(layout->arch);
    uint64_t count = cursor_uint(&note, word), page_size = cursor_uint(&note, word);
    struct cursor ranges = cursor_slice(&note, MIN(count, UINT32_MAX) * 3 * word);
    while (cursor_left(&ranges)) {
        struct map_event map = {.kind = MAP_FILE_CODE, .start = cursor_uint(&ranges, word)};
        uint64_t end = cursor_uint(&ranges, word);
        map.size = end - map.start;
        map.offset = cursor_uint(&ranges, word) * page_size;
        map.path = cursor_string(&note);
        if (!note.failed && end > map.start)
            vector_push(&layout->files, map);
    }
}

static void read_note(struct core_layout *layout, uint32_t type, struct cursor note)
{
    if (type == NT_PRSTATUS) {
        read_status(layout, note);
    } else if (type == NT_SIGINFO) {
        read_signal(layout, note);
    } else if (type == NT_PRPSINFO) {
        read_process(layout, note);
    } else if (type == NT_AUXV) {
        read_auxv(layout, note);
    } else if (type == NT_FILE) {
        read_files(layout, note);
    } else if (type == NT_ARM_PAC_MASK && layout->arch == ARCH_ARM64) {
        cursor_u64(&note); /* the mask for data */
        layout->address_mask &= ~cursor_u64(&note);
    } else if (type == NT_ARM_SVE && layout->threads.count == 1) {
        cursor_u64(&note); /* two sizes */
        layout->sve_vector_length = cursor_u16(&note);
    }
}

static void read_notes(struct core_layout *layout)
{
    struct cursor notes = cursor_over(layout->notes.bytes, layout->notes.size);
    while (cursor_left(&notes)) {
        Elf32_Nhdr header;
        cursor_read(&notes, &header, sizeof(header));
        struct cursor name = cursor_slice(&notes, roundup((uint64_t)header.n_namesz, 4));
        struct cursor note = cursor_slice(&notes, header.n_descsz);
        const char *owner = cursor_string(&name);
        if (!notes.failed && (!strcmp(owner, "CORE") || !strcmp(owner, "LINUX")))
            read_note(layout, header.n_type, note);
        cursor_take(&notes, -header.n_descsz % 4);
    }
}

static struct core_segment read_segment(struct cursor *headers, size_t word, uint32_t *type)
{
    struct core_segment segment = {0};
    *type = cursor_u32(headers);
    if (word == sizeof(uint64_t))
        segment.flags = cursor_u32(headers);
    segment.offset = cursor_uint(headers, word);
    segment.start = cursor_uint(headers, word);
    cursor_uint(headers, word);
    segment.stored = cursor_uint(headers, word);
    segment.size = cursor_uint(headers, word);
    if (word == sizeof(uint32_t))
        segment.flags = cursor_u32(headers);
    cursor_uint(headers, word);
    return segment;
}

static int compare_segments(const void *a, const void *b)
{
    return COMPARE(((const struct core_segment *)a)->start,
                   ((const struct core_segment *)b)->start);
}

static void read_whole(struct core_file *file, uint64_t offset, uint64_t size, struct buffer *out)
{
    size = core_file_span(file, offset, size).size;
    out->size = core_file_read(file, offset, buffer_reserve(out, size), size);
}

/* With PN_XNUM the count is at the far end of the file, but the headers also end at the notes. */
static struct error *read_segments(struct core_layout *layout, struct core_file *file,
                                   uint64_t offset, uint64_t count)
{
    size_t word = arch_word_size(layout->arch);
    size_t size = word == sizeof(uint64_t) ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    AUTO_BUFFER struct buffer bytes = {0};
    uint32_t type;
    if (count == PN_XNUM) {
        read_whole(file, offset, size, &bytes);
        struct cursor first = cursor_over(bytes.bytes, bytes.size);
        count = (read_segment(&first, word, &type).offset - offset) / size;
    }
    if (count > MAX_SEGMENTS)
        return error_create("it has more than %d segments", MAX_SEGMENTS);
    read_whole(file, offset, count * size, &bytes);
    struct core_segment notes = {0};
    for (struct cursor headers = cursor_over(bytes.bytes, bytes.size);
         cursor_left(&headers) >= size;) {
        struct core_segment segment = read_segment(&headers, word, &type);
        if (segment.offset + segment.stored < segment.offset)
            continue;
        if (type == PT_NOTE && !notes.stored)
            notes = segment;
        if (type == PT_LOAD && segment.start + segment.size > segment.start)
            vector_push(&layout->segments, segment);
        if (segment.stored)
            layout->whole_size = MAX(layout->whole_size, segment.offset + segment.stored);
    }
    vector_sort(&layout->segments, compare_segments);
    read_whole(file, notes.offset, MIN(notes.stored, MAX_NOTES_SIZE), &layout->notes);
    return NULL;
}

static enum arch arch_of(const Elf64_Ehdr *header)
{
    enum arch arch = arch_of_elf_machine(header->e_machine);
    bool is_wide = header->e_ident[EI_CLASS] == ELFCLASS64;
    return arch != ARCH_X86 && is_wide == (arch_word_size(arch) == sizeof(uint64_t)) ? arch
                                                                                     : ARCH_UNKNOWN;
}

struct error *core_layout_read(struct core_layout *layout, struct core_file *file)
{
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } header = {0};
    core_file_read(file, 0, &header, sizeof(header.narrow));
    if (memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return error_create("it is compressed, and no core file; if it is a log, unpack it first");
    if (header.wide.e_type != ET_CORE && header.wide.e_ident[EI_DATA] != ELFDATA2MSB)
        return error_create("it is an ELF file, but no core file; give a program with --symbols, "
                            "or with --exe to name addresses in it");
    if (!(layout->arch = arch_of(&header.wide)))
        return error_create("it is not of little-endian ARM64, ARM or x86-64; open it with GDB");
    /* ARM64 ignores an address's top byte, and bit 55 says whether it is the kernel's. */
    layout->address_mask = layout->arch == ARCH_ARM64 ? (UINT64_C(1) << 55) - 1 : UINT64_MAX;
    if (layout->arch == ARCH_ARM) {
        TRY(read_segments(layout, file, header.narrow.e_phoff, header.narrow.e_phnum));
    } else {
        core_file_read(file, 0, &header, sizeof(header));
        TRY(read_segments(layout, file, header.wide.e_phoff, header.wide.e_phnum));
    }
    read_notes(layout);
    if (!layout->threads.count)
        return error_create("it ends or is damaged before the first thread's registers; raise "
                            "`ulimit -c`, and make room on the device");
    layout->pid = layout->pid ?: layout->threads.items[0].tid;
    return NULL;
}

const struct core_segment *core_layout_segment(const struct core_layout *layout, uint64_t address)
{
    size_t count = vector_upper_bound(&layout->segments, start, address);
    const struct core_segment *segment = count ? &layout->segments.items[count - 1] : NULL;
    return segment && address - segment->start < segment->size ? segment : NULL;
}
