#include "host/objects/function_ranges.h"

#include <dwarf.h>

#include "host/objects/exidx.h"
#include "host/objects/named_section.h"
#include "host/objects/segment.h"
#include "shared/sort.h"

enum { ENCODING_FORMAT = 0x0f };

typedef VECTOR(struct function_range) range_vector;

struct object_ranges {
    range_vector cfi, exidx;
};

/* A .eh_frame or a .debug_frame. */
struct cfi_section {
    const unsigned char *ident;
    Elf_Data data;
    uint64_t address;
    bool is_eh_frame;
};

static size_t word_size(const unsigned char *ident)
{
    return ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

static uint64_t read_encoded_value(struct cursor *cursor, uint8_t encoding, size_t word)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return cursor_uint(cursor, word);
    case DW_EH_PE_uleb128:
        return cursor_varint(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* `base` is the address of the cursor's first byte. */
static uint64_t read_encoded_address(struct cursor *cursor, uint8_t encoding, size_t word,
                                     uint64_t base)
{
    uint64_t place = base + cursor_offset(cursor);
    uint64_t address = read_encoded_value(cursor, encoding, word);
    if ((encoding & ~ENCODING_FORMAT) == DW_EH_PE_pcrel)
        address += place;
    else if (encoding & ~ENCODING_FORMAT)
        cursor_fail(cursor);
    return word == 4 ? (uint32_t)address : address;
}

/* How the FDEs of a CIE code their addresses; DW_EH_PE_omit if that is unknown. */
static uint8_t fde_encoding(const struct cfi_section *section, Dwarf_Off cie_offset)
{
    Elf_Data data = section->data;
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (cie_offset >= data.d_size ||
        dwarf_next_cfi(section->ident, &data, section->is_eh_frame, cie_offset, &next, &entry) ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    if (entry.cie.augmentation[0] != 'z')
        return DW_EH_PE_absptr;

    struct cursor cursor =
        cursor_over(entry.cie.augmentation_data, entry.cie.augmentation_data_size);
    for (const char *letter = entry.cie.augmentation; *letter; letter++) {
        if (*letter == 'L') {
            cursor_u8(&cursor);
        } else if (*letter == 'P') {
            read_encoded_value(&cursor, cursor_u8(&cursor), word_size(section->ident));
        } else if (*letter == 'R') {
            uint8_t encoding = cursor_u8(&cursor);
            return cursor.failed ? DW_EH_PE_omit : encoding;
        }
    }
    return DW_EH_PE_absptr;
}

static void add_fde(range_vector *ranges, const struct cfi_section *section, const Dwarf_FDE *fde,
                    uint8_t encoding, uint64_t address_mask)
{
    if (fde->end < fde->start)
        return;
    size_t word = word_size(section->ident);
    struct cursor cursor = cursor_over(fde->start, fde->end - fde->start);
    uint64_t base = section->address + (fde->start - (const uint8_t *)section->data.d_buf);
    uint64_t start = read_encoded_address(&cursor, encoding, word, base) & address_mask;
    uint64_t end = start + read_encoded_value(&cursor, encoding, word);
    /* The entries of functions that the linker discarded start at 0. */
    if (!cursor.failed && start && start < end)
        vector_push(ranges, (struct function_range){start, end, false});
}

static void read_cfi(range_vector *ranges, struct cfi_section *section, uint64_t address_mask)
{
    Dwarf_Off cie_offset = DW_CIE_ID_64;
    uint8_t encoding = DW_EH_PE_omit;
    for (Dwarf_Off offset = 0, next = 0; offset < section->data.d_size; offset = next) {
        Dwarf_CFI_Entry entry;
        int status = dwarf_next_cfi(section->ident, &section->data, section->is_eh_frame, offset,
                                    &next, &entry);
        if (status > 0 || next <= offset)
            break;
        if (status < 0 || dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != cie_offset) {
            cie_offset = entry.fde.CIE_pointer;
            encoding = fde_encoding(section, cie_offset);
        }
        add_fde(ranges, section, &entry.fde, encoding, address_mask);
    }
}

static const unsigned char *ident_of(Elf *elf)
{
    return (const unsigned char *)elf_getident(elf, NULL);
}

static bool find_debug_frame(Dwarf *dwarf, struct cfi_section *out)
{
    struct cursor bytes = named_section_dwarf(dwarf, "frame");
    *out = (struct cfi_section){
        .ident = ident_of(dwarf_getelf(dwarf)),
        .data = {.d_buf = (void *)bytes.start, .d_size = cursor_left(&bytes)},
    };
    return out->data.d_size;
}

static bool find_eh_frame(Elf *elf, struct cfi_section *out)
{
    GElf_Shdr header;
    /* A module's table still waits for its addresses. */
    GElf_Ehdr file;
    if (gelf_getehdr(elf, &file) && file.e_type == ET_REL &&
        named_section_find(elf, ".rela.eh_frame", &header))
        return false;
    Elf_Data *data = elf_getdata(named_section_find(elf, ".eh_frame", &header), NULL);
    if (!data || !data->d_buf)
        return false;
    *out = (struct cfi_section){ident_of(elf), *data, header.sh_addr, true};
    return true;
}

/* For a file without section headers. The table's terminator marks its end. */
static bool find_eh_frame_by_header(struct object *object, struct cfi_section *out)
{
    const unsigned char *ident = ident_of(object_code(object));
    uint64_t base = 0;
    struct cursor header = segment_find(object, PT_GNU_EH_FRAME, &base);
    if (!ident || cursor_u8(&header) != 1)
        return false;
    uint8_t encoding = cursor_u8(&header);
    cursor_u16(&header);
    *out = (struct cfi_section){.ident = ident, .is_eh_frame = true};
    out->address = read_encoded_address(&header, encoding, word_size(ident), base);
    out->data.d_buf = (void *)object_bytes_at(object, out->address, &out->data.d_size);
    return !header.failed && out->data.d_buf;
}

/* An entry reaches to the next one, and the last to the end of its segment. */
static void read_exidx(range_vector *ranges, struct object *object)
{
    struct exidx table = exidx_of(object);
    bool open = false;
    for (size_t i = 0; i < table.count; i++) {
        struct exidx_entry entry = exidx_entry_at(&table, i);
        uint32_t start = entry.start;
        if (open)
            ranges->items[ranges->count - 1].end = start;
        size_t size = 0;
        open = entry.word != EXIDX_CANTUNWIND && object_bytes_at(object, start, &size);
        if (open)
            vector_push(ranges, (struct function_range){start, start + size, true});
    }
}

static int compare_ends(const void *left, const void *right, void *unused __attribute__((unused)))
{
    const struct function_range *a = left, *b = right;
    return COMPARE(a->end, b->end);
}

static struct object_ranges *read_ranges(struct object *object)
{
    struct object_ranges *ranges = must_calloc(1, sizeof(*ranges));
    bool is_arm = object_arch(object) == ARCH_ARM;
    uint64_t address_mask = is_arm ? ~1ULL : ~0ULL;
    struct cfi_section section;

    Elf *code = object_code(object);
    if (code && (find_eh_frame(code, &section) || find_eh_frame_by_header(object, &section)))
        read_cfi(&ranges->cfi, &section, address_mask);
    if (code && is_arm)
        read_exidx(&ranges->exidx, object);

    if (find_debug_frame(object_debug_frame(object), &section))
        read_cfi(&ranges->cfi, &section, address_mask);

    vector_sort_by(&ranges->cfi, start, compare_ends, NULL);
    vector_sort_by(&ranges->exidx, start, compare_ends, NULL);
    return ranges;
}

static bool find_range(const range_vector *ranges, uint64_t address, struct function_range *out)
{
    size_t after = vector_upper_bound(ranges, start, address);
    if (!after || address >= ranges->items[after - 1].end)
        return false;
    *out = ranges->items[after - 1];
    return true;
}

bool function_ranges_find(struct function_ranges *ranges, struct object *object, uint64_t address,
                          struct function_range *out)
{
    struct object_ranges *own = table_get_pointer(&ranges->by_object, object_index(object));
    if (!own) {
        own = read_ranges(object);
        table_put_pointer(&ranges->by_object, object_index(object), own);
    }
    return find_range(&own->cfi, address, out) || find_range(&own->exidx, address, out);
}

void function_ranges_deinit(struct function_ranges *ranges)
{
    table_for_each (entry, &ranges->by_object) {
        struct object_ranges *own = table_entry_pointer(entry);
        vector_deinit(&own->cfi);
        vector_deinit(&own->exidx);
        free(own);
    }
    table_deinit(&ranges->by_object);
}
