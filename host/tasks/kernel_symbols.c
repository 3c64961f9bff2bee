#include "host/tasks/kernel_symbols.h"

#include <iconv.h>

#include "shared/affix.h"
#include "shared/file.h"
#include "shared/sort.h"

enum { MAX_NAMES_SIZE = 128 << 20, MAX_FILE_SIZE = 256 << 20 };

void kernel_symbols_deinit(struct kernel_symbols *table)
{
    vector_deinit(&table->symbols);
    buffer_deinit(&table->names);
}

/* A name that the linker or a macro gives to the address of a function that has its own. */
static bool is_label(const char *name)
{
    return !strcmp(name, "init_module") || !strcmp(name, "cleanup_module") ||
           (name[0] == '_' && (has_suffix(name, "text") || has_suffix(name, "text_start") ||
                               has_suffix(name, "text_end")));
}

/* The lowest names an address that has several. */
static uint32_t rank_of(const struct kernel_symbols *table, const struct kernel_symbol *symbol)
{
    const char *name = kernel_symbols_name(table, symbol);
    uint32_t binding = symbol->type == 'T' ? 0 : symbol->type == 't' ? 1 : 2;
    return is_label(name) << 24 | binding << 16 | (uint8_t)strspn(name, "_");
}

static void add_symbol(void *context, const struct kallsyms_symbol *symbol)
{
    struct kernel_symbols *table = context;
    bool may_be_bound = symbol->name[0] == '_' && symbol->name[1] != '_';
    if (may_be_bound && !strcmp(symbol->name, "_stext")) {
        table->text_start = symbol->address;
        table->has_stext = true;
    } else if (may_be_bound && !strcmp(symbol->name, "_etext")) {
        table->text_end = symbol->address;
    } else if (may_be_bound && !strcmp(symbol->name, "_sinittext")) {
        table->init_start = symbol->address;
    } else if (may_be_bound && !strcmp(symbol->name, "_einittext")) {
        table->init_end = symbol->address;
    }
    vector_push(&table->symbols,
                (struct kernel_symbol){symbol->address, table->names.size, symbol->type});
    buffer_put_string(&table->names, symbol->name);
}

static int compare_symbols(const void *left, const void *right, void *table)
{
    const struct kernel_symbol *a = left, *b = right;
    return COMPARE(rank_of(table, a), rank_of(table, b))
               ?: strcmp(kernel_symbols_name(table, a), kernel_symbols_name(table, b));
}

static void finish(struct kernel_symbols *table)
{
    table->complete = true;
    struct kernel_symbol *symbols = table->symbols.items;
    if (!table->symbols.count)
        return;
    vector_sort_by(&table->symbols, address, compare_symbols, table);
    size_t kept = 1;
    vector_for_each (symbol, &table->symbols) {
        if (symbol->address != symbols[kept - 1].address)
            symbols[kept++] = *symbol;
    }
    table->symbols.count = kept;
    if (!table->has_stext)
        table->text_start = symbols[0].address;
    if (table->text_end <= table->text_start)
        table->text_end = symbols[kept - 1].address;
}

void kernel_symbols_add_piece(struct kernel_symbols *table, const struct kallsyms_piece *piece)
{
    /* Room that is never touched costs nothing, and growing would touch twice what is needed. */
    if (piece->owner == KALLSYMS_OWNER_CORE && !piece->last && !table->names.size) {
        buffer_reserve(&table->names, ALLOC_HUGE_SIZE);
        vector_reserve(&table->symbols, ALLOC_HUGE_SIZE / sizeof(*table->symbols.items));
    }
    if (table->complete || piece->index != table->pieces || table->names.size > MAX_NAMES_SIZE ||
        !kallsyms_piece_visit(piece, add_symbol, table))
        return;
    table->pieces++;
    if (piece->last)
        finish(table);
}

const struct kernel_symbol *kernel_symbols_find(const struct kernel_symbols *table,
                                                uint64_t address)
{
    size_t after = vector_upper_bound(&table->symbols, address, address);
    return after ? &table->symbols.items[after - 1] : NULL;
}

uint64_t kernel_symbols_next(const struct kernel_symbols *table, const struct kernel_symbol *symbol)
{
    return symbol + 1 < table->symbols.items + table->symbols.count ? symbol[1].address
                                                                    : UINT64_MAX;
}

void kallsyms_file_deinit(struct kallsyms_file *file)
{
    kernel_symbols_deinit(&file->core);
    vector_for_each (module, &file->modules) {
        free(module->name);
        kernel_symbols_deinit(&module->table);
    }
    vector_deinit(&file->modules);
}

static struct kernel_symbols *table_of(struct kallsyms_file *file, const char *module)
{
    if (!module)
        return &file->core;
    for (size_t i = file->modules.count; i--;) {
        if (!strcmp(file->modules.items[i].name, module))
            return &file->modules.items[i].table;
    }
    return &vector_push(&file->modules, (struct kallsyms_module){.name = must_strdup(module)})
                ->table;
}

/* `adb shell cat /proc/kallsyms > FILE` in Windows PowerShell writes UTF-16. */
static void convert_utf16(struct buffer *text)
{
    if (text->size < 2 ||
        (memcmp(text->bytes, "\xff\xfe", 2) != 0 && memcmp(text->bytes, "\xfe\xff", 2) != 0))
        return;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;
    AUTO_BUFFER struct buffer original = *text;
    *text = (struct buffer){0};
    size_t left = original.size, room = 2 * left;
    char *in = (char *)original.bytes, *out = (char *)buffer_reserve(text, room);
    iconv(converter, &in, &left, &out, &room);
    text->size = 2 * original.size - room;
    iconv_close(converter);
}

static struct error *read_lines(struct kallsyms_file *file, const char *path, char *rest)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (has_prefix(rest, byte_order_mark))
        rest += strlen(byte_order_mark);
    const char *line_end = strchr(rest, '\n') ? "\n" : "\r";
    size_t number = 1;
    for (char *line; (line = strsep(&rest, line_end)); number++) {
        line += strspn(line, " \t\r\x1a");
        if (!*line || *line == '#')
            continue;
        struct kallsyms_symbol symbol;
        if (!kallsyms_parse_line(line, &symbol)) {
            return error_create("cannot use %s: line %zu is not \"ADDRESS TYPE NAME [MODULE]\"; "
                                "give a copy of the device's /proc/kallsyms",
                                path, number);
        }
        if (symbol.address && kallsyms_is_text(&symbol))
            add_symbol(table_of(file, symbol.module), &symbol);
    }
    return NULL;
}

struct error *kallsyms_file_read(struct kallsyms_file *file, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(path, MAX_FILE_SIZE, &text));
    convert_utf16(&text);
    TRY(read_lines(file, path, buffer_string(&text)));
    if (!file->core.symbols.count) {
        return error_create("cannot use %s: it has no kernel function with an address; copy "
                            "/proc/kallsyms as root, with kernel.kptr_restrict at 0 or 1",
                            path);
    }
    finish(&file->core);
    vector_for_each (module, &file->modules)
        finish(&module->table);
    return NULL;
}
