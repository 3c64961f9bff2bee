#include "host/symbolize/export_table.h"

static bool find_load(Elf *elf, uint64_t address, GElf_Phdr *out)
{
    for (int i = 0; gelf_getphdr(elf, i, out); i++)
        if (out->p_type == PT_LOAD && address - out->p_vaddr < out->p_filesz)
            return true;
    return false;
}

bool export_table_segment(Elf *elf, uint64_t address, GElf_Phdr *out)
{
    return find_load(elf, address, out) && out->p_flags & PF_X;
}

static Elf_Data *dynamic_segment(Elf *elf)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_DYNAMIC)
            return elf_getdata_rawchunk(elf, header.p_offset, header.p_filesz, ELF_T_DYN);
    return NULL;
}

/* What a dynamic tag points to: `count` items, or with 0 all the bytes to its segment's end. */
static Elf_Data *tagged_data(Elf *elf, Elf_Data *dynamic, int64_t tag, Elf_Type type, size_t count)
{
    GElf_Dyn entry;
    GElf_Phdr load;
    for (int i = 0; gelf_getdyn(dynamic, i, &entry) && entry.d_tag != DT_NULL; i++) {
        if (entry.d_tag != tag || !find_load(elf, entry.d_un.d_ptr, &load))
            continue;
        uint64_t skipped = entry.d_un.d_ptr - load.p_vaddr;
        size_t size = count ? gelf_fsize(elf, type, count, EV_CURRENT) : load.p_filesz - skipped;
        return elf_getdata_rawchunk(elf, load.p_offset + skipped, size, type);
    }
    return NULL;
}

static struct cursor tagged_bytes(Elf *elf, Elf_Data *dynamic, int64_t tag)
{
    Elf_Data *data = tagged_data(elf, dynamic, tag, ELF_T_BYTE, 0);
    return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

/* The last symbol ends the chain of the bucket that starts last. */
static size_t count_by_gnu_hash(struct cursor hash, size_t word_size)
{
    uint32_t buckets = cursor_u32(&hash), first = cursor_u32(&hash);
    uint64_t filter_size = cursor_u32(&hash) * (uint64_t)word_size;
    cursor_take(&hash, sizeof(uint32_t) + filter_size);
    size_t last = 0;
    for (; buckets && !hash.failed; buckets--) {
        uint32_t start = cursor_u32(&hash);
        last = start > last ? start : last;
    }
    if (last < first)
        return 0;
    cursor_take(&hash, (last - first) * sizeof(uint32_t));
    while (!(cursor_u32(&hash) & 1) && !hash.failed)
        last++;
    return hash.failed ? 0 : last + 1;
}

bool export_table_find(Elf *elf, struct export_table *out)
{
    Elf_Data *dynamic = dynamic_segment(elf);
    struct cursor hash = tagged_bytes(elf, dynamic, DT_HASH);
    cursor_u32(&hash);
    size_t count = cursor_u32(&hash);
    if (!count)
        count = count_by_gnu_hash(tagged_bytes(elf, dynamic, DT_GNU_HASH),
                                  gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT));
    if (!count)
        return false;
    *out = (struct export_table){
        .entries = tagged_data(elf, dynamic, DT_SYMTAB, ELF_T_SYM, count),
        .versions = tagged_data(elf, dynamic, DT_VERSYM, ELF_T_HALF, count),
        .names = tagged_bytes(elf, dynamic, DT_STRTAB),
    };
    return out->entries;
}
