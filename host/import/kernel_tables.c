#include "host/import/kernel_tables.h"

#include "host/objects/elf_file.h"

static void add(struct kallsyms_piece *piece, uint64_t address, char type, const char *name,
                const struct fact_sink *sink)
{
    struct kallsyms_symbol symbol = {address, type, name, NULL};
    if (kallsyms_piece_is_full(piece))
        kallsyms_piece_emit(piece, sink);
    if (*name && kallsyms_is_text(&symbol))
        kallsyms_piece_add(piece, &symbol);
}

void kernel_tables_send(const struct kernel_symbols *table, uint64_t owner,
                        const struct fact_sink *sink)
{
    AUTO(kallsyms_piece_deinit) struct kallsyms_piece piece = {.owner = owner};
    vector_for_each (symbol, &table->symbols)
        add(&piece, symbol->address, 'T', kernel_symbols_name(table, symbol), sink);
    if (table->has_stext) {
        add(&piece, table->text_start, 'T', "_stext", sink);
        add(&piece, table->text_end, 'T', "_etext", sink);
    }
    if (table->init_start) {
        add(&piece, table->init_start, 'T', "_sinittext", sink);
        add(&piece, table->init_end, 'T', "_einittext", sink);
    }
    piece.last = true;
    kallsyms_piece_emit(&piece, sink);
}

struct symbol_table {
    Elf *file;
    Elf_Data *data;
    size_t strings;
};

static struct symbol_table symbol_table_of(struct object *object)
{
    size_t count;
    Elf *const *files = object_symbol_files(object, &count);
    for (Elf_Scn *section = NULL; count && (section = elf_nextscn(files[0], section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
            return (struct symbol_table){files[0], elf_getdata(section, NULL), header.sh_link};
    }
    return (struct symbol_table){0};
}

/* The name of symbol `index`, or NULL past the last. */
static const char *symbol_at(const struct symbol_table *table, int index, GElf_Sym *symbol)
{
    if (!table->data || !gelf_getsym(table->data, index, symbol))
        return NULL;
    return elf_strptr(table->file, table->strings, symbol->st_name) ?: "";
}

/* As nm(1) would print it, as far as code goes. */
static char type_of(Elf *file, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(file, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR))
        return 'd';
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_GLOBAL ? 'T' : binding == STB_WEAK ? 'W' : 't';
}

bool kernel_tables_send_vmlinux(struct object *vmlinux, const char *anchor, uint64_t address,
                                const struct fact_sink *sink)
{
    enum { SMALLEST_PAGE = 4096 };
    struct symbol_table table = symbol_table_of(vmlinux);
    GElf_Sym symbol;
    const char *name;
    for (int i = 0; (name = symbol_at(&table, i, &symbol)) && strcmp(name, anchor) != 0;)
        i++;
    if (!name || (address - symbol.st_value) % SMALLEST_PAGE)
        return false;
    uint64_t slide = address - symbol.st_value, thumb = object_arch(vmlinux) == ARCH_ARM;
    AUTO(kallsyms_piece_deinit) struct kallsyms_piece piece = {0};
    for (int i = 0; (name = symbol_at(&table, i, &symbol)); i++)
        add(&piece, (symbol.st_value & ~thumb) + slide, type_of(table.file, &symbol), name, sink);
    piece.last = true;
    kallsyms_piece_emit(&piece, sink);
    return true;
}

struct error *kernel_tables_identify_vmlinux(const char *path, const char *release,
                                             struct identity *out)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(elf_file_open(path, &file));
    AUTO_FREE char *banner = must_format("Linux version %s ", release);
    if (*release && !memmem(file->bytes, file->size, banner, strlen(banner)))
        return error_create("it is not Linux %s", release);
    *out = file->build_id;
    return out->kind ? NULL : error_create("it has no build ID");
}
