/* A core file, through to its threads' stacks. A first byte that is odd has it read as a stream. */
#include <elf.h>
#include <signal.h>

#include "host/resolve/resolve_core.h"
#include "host/views/stops/stops_view.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/image.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/views.h"

enum { STACK = 0x7f000, STACK_SIZE = 512, STATUS_SIZE = 112, SEGMENTS = 4 };

static size_t run(struct cursor input)
{
    bool is_stream = cursor_u8(&input) & 1;
    int ends[2] = {-1, -1};
    REQUIRE(!is_stream || !pipe(ends));
    close_at(&ends[1]);
    AUTO_CLOSE int fd = is_stream ? ends[0] : scratch_descriptor(input);
    lseek(fd, 0, SEEK_END);
    AUTO(object_store_destroy_at) struct object_store *store = NULL;
    REQUIRE(
        succeeded(object_store_create(&(struct object_search){.own_files_only = true}, &store)));
    AUTO_PROFILE struct profile profile = {0};
    if (!succeeded(resolve_core(fd, input, &(struct pipeline_options){0}, store, &profile)))
        return 0;
    views_store(&profile);
    stops_print(&profile, views_output());
    stops_print_json(&profile, JSON_COMPACT, views_output());
    return profile.stops.count;
}

static void put_note(struct buffer *out, uint32_t type, const void *bytes, size_t size)
{
    buffer_put(out, &(Elf32_Nhdr){sizeof("CORE"), size, type}, sizeof(Elf32_Nhdr));
    buffer_put(out, "CORE\0\0\0", 8);
    buffer_put(out, bytes, size);
}

static void put_notes(struct buffer *out)
{
    uint64_t status[STATUS_SIZE / 8 + 34] = {[1] = (uint64_t)SIGSEGV << 32, [4] = 7};
    status[STATUS_SIZE / 8 + 30] = status[STATUS_SIZE / 8 + 32] = IMAGE_FIRST + 4;
    status[STATUS_SIZE / 8 + 31] = STACK;
    put_note(out, NT_PRSTATUS, status, sizeof(status));
    const uint64_t signal[] = {SIGSEGV, SEGV_MAPERR, 16}, auxv[] = {AT_SYSINFO_EHDR, IMAGE_BASE};
    const uint64_t files[] = {1, 4096, 0x40000, 0x41000, 0, '/' | 'a' << 8};
    put_note(out, NT_SIGINFO, signal, sizeof(signal));
    put_note(out, NT_AUXV, auxv, sizeof(auxv));
    put_note(out, NT_FILE, files, sizeof(files));
}

static void seed(seed_list *seeds)
{
    AUTO_BUFFER struct buffer notes = {0}, image = {0};
    put_notes(&notes);
    image_put_example(&image, ARCH_ARM64);
    const Elf64_Ehdr header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                               .e_type = ET_CORE,
                               .e_machine = EM_AARCH64,
                               .e_phoff = sizeof(header),
                               .e_phnum = SEGMENTS};
    uint64_t first = sizeof(header) + SEGMENTS * sizeof(Elf64_Phdr), code = first + notes.size;
    const Elf64_Phdr segments[SEGMENTS] = {
        {PT_NOTE, 0, first, 0, 0, notes.size, 0, 0},
        {PT_LOAD, PF_R | PF_X, code, IMAGE_BASE, 0, image.size, image.size, 0},
        {PT_LOAD, PF_R | PF_X, code, 0x40000, 0, image.size, 4096, 0},
        {PT_LOAD, PF_R | PF_W, code + image.size, STACK, 0, STACK_SIZE, STACK_SIZE, 0}};
    for (uint8_t form = 0; form < 2; form++) {
        struct buffer *out = seed_add(seeds);
        buffer_put_u8(out, form);
        buffer_put(out, &header, sizeof(header));
        buffer_put(out, segments, sizeof(segments));
        buffer_put(out, notes.bytes, notes.size);
        buffer_put(out, image.bytes, image.size);
        buffer_put(out, (uint8_t[STACK_SIZE]){0}, STACK_SIZE);
    }
}

FUZZ_TARGET(core, 8192);
