#include "host/import/recorded_files.h"

#include <linux/perf_event.h>
#include <sys/param.h>

#include "host/elf/jitted.h"
#include "shared/base/affix.h"

enum { MD5_SIZE = 16, LONGEST_ID = 20 };

void recorded_files_deinit(struct recorded_files *files)
{
    table_for_each (entry, &files->by_path) {
        struct recorded_file *file = table_entry_pointer(entry);
        vector_deinit(&file->symbols);
        free(file);
    }
    table_deinit(&files->by_path);
    table_deinit(&files->by_module);
    string_pool_deinit(&files->strings);
}

char *recorded_module_name(const char *path)
{
    const char *base = basename(path) + (*path == '[' && !strchr(path, '/'));
    char *name = must_strndup(base, strcspn(base, ".]"));
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

struct recorded_file *recorded_files_get(struct recorded_files *files, const char *path)
{
    uint32_t key = string_pool_intern(&files->strings, path);
    struct recorded_file *file = table_get_pointer(&files->by_path, key);
    if (file)
        return file;
    file = must_calloc(1, sizeof(*file));
    file->path = string_pool_get(&files->strings, key);
    table_put_pointer(&files->by_path, key, file);
    if (strstr(basename(path), ".ko") || (*path == '[' && !strpbrk(path, ".:"))) {
        AUTO_FREE char *name = recorded_module_name(path);
        table_put_pointer(&files->by_module, string_pool_intern(&files->strings, name), file);
    }
    return file;
}

struct recorded_file *recorded_files_module(struct recorded_files *files, const char *name)
{
    return table_get_pointer(&files->by_module, string_pool_intern(&files->strings, name));
}

void recorded_files_add_symbol(struct recorded_files *files, struct recorded_file *file,
                               struct listed_symbol symbol)
{
    /* Android's loader has this before each of its names, the mangled ones too. */
    static const char loader_prefix[] = "__dl_";
    if (has_prefix(symbol.name, loader_prefix))
        symbol.name += strlen(loader_prefix);
    symbol.name = string_pool_keep(&files->strings, symbol.name);
    if (*symbol.name)
        vector_push(&file->symbols, symbol);
}

/* Older recorders pad an ID of 8 or 16 bytes with zeros, and do not say how long it was. */
static struct identity read_build_id(struct cursor *record, uint16_t misc)
{
    enum { HAS_SIZE = 1 << 15 };
    static const uint8_t zeros[LONGEST_ID];
    uint8_t bytes[LONGEST_ID];
    cursor_read(record, bytes, LONGEST_ID);
    size_t stated = cursor_u32(record) & 0xff, size = LONGEST_ID;
    for (int shorter = 16; shorter >= 0; shorter -= 8) {
        if (!memcmp(bytes + shorter, zeros, LONGEST_ID - shorter))
            size = shorter;
    }
    return identity_make(IDENTITY_BUILD_ID, bytes,
                         misc & HAS_SIZE ? MIN(stated, LONGEST_ID) : size);
}

void recorded_files_add_build_ids(struct recorded_files *files, struct cursor records)
{
    while (cursor_left(&records)) {
        struct perf_event_header header;
        cursor_read(&records, &header, sizeof(header));
        struct cursor record = cursor_slice(&records, header.size - sizeof(header));
        cursor_u32(&record);
        struct identity identity = read_build_id(&record, header.misc);
        const char *path = cursor_string(&record);
        /* In these files the padding is part of the ID. */
        if (identity.size == MD5_SIZE && jitted_is_path(path))
            identity.size = LONGEST_ID;
        unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
        /* perf names the kernel by the vmlinux that it found, if any. */
        if (mode == PERF_RECORD_MISC_KERNEL && has_prefix(basename(path), "vmlinux"))
            path = RECORDED_KERNEL;
        if (*path && identity.kind && mode <= PERF_RECORD_MISC_USER)
            recorded_files_get(files, path)->identity = identity;
    }
}

static int by_start(const void *left, const void *right)
{
    const struct listed_symbol *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: strcmp(a->name, b->name);
}

/*
 * A recorder lists only the symbols that were hit, so the next one only bounds this one. Its last
 * byte is left out: a return address at the next start belongs to a function that is not listed.
 */
static uint64_t open_size(const struct recorded_file *file, const struct listed_symbol *symbol)
{
    enum { LARGEST_FUNCTION = 64 << 10 };
    size_t next = vector_upper_bound(&file->symbols, start, symbol->start);
    return next == file->symbols.count
               ? LARGEST_FUNCTION
               : MIN(file->symbols.items[next].start - symbol->start - 1, LARGEST_FUNCTION);
}

void recorded_file_send(struct recorded_file *file, struct symbols_fact list, uint64_t shift,
                        uint64_t end, bool thumb, const struct fact_sink *sink)
{
    vector_sort(&file->symbols, by_start);
    vector_for_each (symbol, &file->symbols) {
        struct listed_symbol sent = *symbol;
        sent.start = (symbol->start & ~(uint64_t)thumb) + shift;
        if (!sent.size)
            sent.size = file->open_ended ? open_size(file, symbol) : 1;
        sent.size = MIN(sent.size, end - sent.start);
        if (sent.start < end)
            symbols_fact_add(&list, &sent, sink);
    }
    symbols_fact_finish(&list, sink);
}
