#include "tests/fuzz/image.h"

#include <sys/param.h>

struct layout {
    unsigned word;
    struct buffer body, segments, sections, names;
    uint16_t segment_count, section_count;
};

static void layout_deinit(struct layout *layout)
{
    buffer_deinit(&layout->body);
    buffer_deinit(&layout->segments);
    buffer_deinit(&layout->sections);
    buffer_deinit(&layout->names);
}

static void put_uint(struct buffer *out, uint64_t value, unsigned size)
{
    buffer_put(out, &value, size);
}

static void pad_to(struct buffer *out, size_t size)
{
    memset(buffer_reserve(out, size - out->size), 0, size - out->size);
    out->size = size;
}

static void add_segment(struct layout *layout, uint32_t type, uint64_t offset, uint64_t size)
{
    struct buffer *out = &layout->segments;
    uint64_t fields[] = {offset, IMAGE_BASE + offset, 0, size, size};
    buffer_put_u32(out, type);
    put_uint(out, PF_R | PF_W | PF_X, layout->word - 4);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        put_uint(out, fields[i], layout->word);
    put_uint(out, PF_R | PF_W | PF_X, 8 - layout->word);
    put_uint(out, 4, layout->word);
    layout->segment_count++;
}

static void add_section(struct layout *layout, const struct image_section *section)
{
    struct buffer *out = &layout->sections;
    uint64_t offset = layout->body.size, size = cursor_left(&section->contents);
    bool is_table = section->type == SHT_SYMTAB || section->type == SHT_DYNSYM;
    uint64_t flags = !strncmp(section->name, ".debug", strlen(".debug")) ? 0
                     : offset + IMAGE_BASE == IMAGE_FIRST                ? SHF_ALLOC | SHF_EXECINSTR
                                                                         : SHF_ALLOC;
    uint64_t fields[] = {flags, IMAGE_BASE + offset, offset, size};
    buffer_put(&layout->body, section->contents.at, size);
    pad_to(&layout->body, roundup(offset + MAX(size, section->room), 8));

    buffer_put_u32(out, layout->names.size);
    buffer_put_string(&layout->names, section->name);
    buffer_put_u32(out, section->type);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        put_uint(out, fields[i], layout->word);
    layout->section_count++;
    buffer_put_u64(out, is_table ? layout->section_count : 0); /* link, info */
    put_uint(out, 4, layout->word);
    put_uint(out, is_table ? 8 + 2 * layout->word : 0, layout->word);
    if (section->type == SHT_NOTE || section->type == SHT_ARM_EXIDX)
        add_segment(layout, section->type == SHT_NOTE ? PT_NOTE : PT_ARM_EXIDX, offset, size);
    if (!strcmp(section->name, ".eh_frame_hdr"))
        add_segment(layout, PT_GNU_EH_FRAME, offset, size);
}

static void put_header(struct buffer *out, enum arch arch, const struct layout *layout)
{
    uint8_t ident[EI_NIDENT] = {0x7f, 'E', 'L', 'F', layout->word / 4, ELFDATA2LSB, EV_CURRENT};
    uint16_t header_size = 40 + 3 * layout->word;
    uint16_t sizes[] = {header_size,           8 + 6 * layout->word,  layout->segment_count,
                        16 + 6 * layout->word, layout->section_count, layout->section_count - 1};
    buffer_put(out, ident, sizeof(ident));
    buffer_put_u32(out, ET_DYN | arch_table[arch].elf_machine << 16);
    buffer_put_u32(out, EV_CURRENT);
    put_uint(out, 0, layout->word);
    put_uint(out, header_size, layout->word);
    put_uint(out, layout->body.size, layout->word);
    buffer_put_u32(out, 0);
    buffer_put(out, sizes, sizeof(sizes));
    buffer_put(out, layout->segments.bytes, layout->segments.size);
}

void image_put(struct buffer *out, enum arch arch, const struct image_section *sections,
               size_t count)
{
    AUTO(layout_deinit) struct layout layout = {.word = arch_word_size(arch), .section_count = 1};
    pad_to(&layout.body, IMAGE_FIRST - IMAGE_BASE);
    pad_to(&layout.sections, 16 + 6 * layout.word);
    buffer_put_u8(&layout.names, 0);
    for (size_t i = 0; i < count; i++)
        add_section(&layout, &sections[i]);
    /* The last section is nameless, so that adding it leaves the names as they are. */
    AUTO_FREE void *names = must_memdup(layout.names.bytes, layout.names.size);
    struct image_section last = {"", SHT_STRTAB, cursor_over(names, layout.names.size), 0};
    layout.names.size = 0;
    add_section(&layout, &last);
    add_segment(&layout, PT_LOAD, 0, layout.body.size);

    AUTO_BUFFER struct buffer header = {0};
    put_header(&header, arch, &layout);
    memcpy(layout.body.bytes, header.bytes, header.size);
    buffer_put(out, layout.body.bytes, layout.body.size);
    buffer_put(out, layout.sections.bytes, layout.sections.size);
}

void image_put_symbol(struct buffer *table, enum arch arch, uint32_t name, uint64_t address,
                      uint64_t size)
{
    uint8_t info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    if (arch_word_size(arch) == sizeof(uint64_t))
        buffer_put(table, &(Elf64_Sym){name, info, 0, 1, address, size}, sizeof(Elf64_Sym));
    else
        buffer_put(table, &(Elf32_Sym){name, address, size, info, 0, 1}, sizeof(Elf32_Sym));
}

void image_put_example(struct buffer *out, enum arch arch)
{
    static const char names[] = "\0f\0__jit_debug_descriptor", code[16] = {0};
    static const char note[] = "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0abc";
    AUTO_BUFFER struct buffer symbols = {0};
    image_put_symbol(&symbols, arch, 0, 0, 0);
    image_put_symbol(&symbols, arch, 1, IMAGE_FIRST, 8);
    image_put_symbol(&symbols, arch, 3, IMAGE_FIRST + 8, 8);
    const struct image_section sections[] = {
        {".text", SHT_PROGBITS, cursor_over(code, sizeof(code)), 0},
        {".note", SHT_NOTE, cursor_over(note, sizeof(note)), 0},
        {".symtab", SHT_SYMTAB, cursor_over(symbols.bytes, symbols.size), 0},
        {".strtab", SHT_STRTAB, cursor_over(names, sizeof(names)), 0},
    };
    image_put(out, arch, sections, ARRAY_SIZE(sections));
}
