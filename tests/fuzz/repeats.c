#include "tests/fuzz/repeats.h"

#include "agent/facts/gdb_descriptor.h"
#include "agent/facts/jit_watch.h"
#include "host/import/perf_header.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/scratch.h"

static void add_fact(void *jit, struct message_writer *writer)
{
    AUTO_MESSAGE struct message fact;
    assert_ok(message_parse(&fact, writer->buffer.bytes, writer->buffer.size));
    jit_add_fact(jit, &fact);
}

void only_the_first_symbol_table_of_generated_code_is_read(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer first = {0}, second = {0}, bytes = {0};
    image_put_symbol(&first, ARCH_ARM64, 0, 0, 0); /* ELF reserves a table's first entry */
    image_put_symbol(&second, ARCH_ARM64, 0, 0, 0);
    image_put_symbol(&first, ARCH_ARM64, 0, IMAGE_FIRST, 8);
    image_put_symbol(&second, ARCH_ARM64, 0, IMAGE_FIRST + 8, 8);
    const struct image_section sections[] = {
        {".symtab", SHT_SYMTAB, cursor_over(first.bytes, first.size), 0},
        {".symtab", SHT_SYMTAB, cursor_over(second.bytes, second.size), 0}};
    image_put(&bytes, ARCH_ARM64, sections, ARRAY_SIZE(sections));
    AUTO(scene_deinit) struct scene scene;
    scene_init(&scene);
    struct fact_sink sink = {add_fact, scene.jit};
    jit_process_fact_emit(&(struct jit_process_fact){.process = 1, .pid = 1}, &sink);
    jit_image_fact_emit(1, &(struct jit_image){.id = 2, .bytes = bytes}, &sink);
    assert_int_not_equal(jit_locate(scene.jit, 1, IMAGE_FIRST, 1), JIT_ENTRY_NONE);
    assert_int_equal(jit_locate(scene.jit, 1, IMAGE_FIRST + 8, 1), JIT_ENTRY_NONE);
}

static bool finds_descriptor_after(unsigned decoys)
{
    static const char name[] = "__jit_debug_descriptor";
    AUTO_BUFFER struct buffer symbols = {0}, names = {0}, bytes = {0};
    for (unsigned i = 0; i <= decoys; i++)
        buffer_put_string(&names, name);
    image_put_symbol(&symbols, ARCH_ARM64, decoys * sizeof(name), IMAGE_FIRST, 8);
    const struct image_section sections[] = {
        {".symtab", SHT_SYMTAB, cursor_over(symbols.bytes, symbols.size), 0},
        {".strtab", SHT_STRTAB, cursor_over(names.bytes, names.size), 0}};
    image_put(&bytes, ARCH_ARM64, sections, ARRAY_SIZE(sections));
    AUTO_FREE char *path = scratch_write("decoys", cursor_over(bytes.bytes, bytes.size));
    AUTO(table_deinit) struct table known = {0};
    return gdb_descriptor_find(&known, &(struct jit_process){.pid = getpid()},
                               &(struct jit_mapping){.size = bytes.size, .path = path},
                               "__jit_debug_descriptor", &(struct gdb_descriptor){0});
}

void the_search_for_a_jit_descriptor_gives_up_among_decoys(void **state)
{
    (void)state;
    assert_true(finds_descriptor_after(3));
    assert_false(finds_descriptor_after(100));
}

/* Each event's IDs are the whole file. */
static struct error *read_header_of(uint64_t events)
{
    enum { HEADER_SIZE = 104, ATTR_SIZE = PERF_ATTR_SIZE_VER0 + 16 };
    uint64_t size = HEADER_SIZE + events * ATTR_SIZE;
    uint64_t fixed[HEADER_SIZE / 8] = {0, HEADER_SIZE, ATTR_SIZE, HEADER_SIZE, events * ATTR_SIZE};
    AUTO_BUFFER struct buffer file = {0};
    buffer_put(&file, fixed, sizeof(fixed));
    while (events--)
        buffer_put(&file, (uint64_t[ATTR_SIZE / 8]){[ATTR_SIZE / 8 - 1] = size}, ATTR_SIZE);
    AUTO_CLOSE int fd = scratch_descriptor(cursor_over(file.bytes, file.size));
    AUTO(perf_header_deinit) struct perf_header header = {0};
    return perf_header_read(&header, &(struct input){.name = "input", .fd = fd, .folder = -1});
}

void events_that_share_one_list_of_ids_are_refused(void **state)
{
    (void)state;
    assert_ok(read_header_of(1));
    assert_error(read_header_of(100), "its header is damaged");
}
