#include "agent/tasks/mapped_dex.h"

#include <sys/param.h>
#include <xxhash.h>

#include "agent/tasks/file_finder.h"
#include "shared/base/affix.h"
#include "shared/binary/dex_probe.h"
#include "shared/binary/zip.h"

enum { MAX_ARCHIVES = 4096 };

void mapped_dex_deinit(struct mapped_dex *known)
{
    table_for_each (entry, &known->archives) {
        AUTO_FREE mapping_list *parts = table_entry_pointer(entry);
        vector_deinit(parts);
    }
    table_deinit(&known->archives);
}

/* A part's start and end are those of its span. */
static void add_part(struct mapped_files *files, uint32_t pid, const char *path,
                     const char *outer_path, const struct file_span *span, mapping_list *parts)
{
    struct mapped_file *file = mapped_files_add_dex(files, pid, path, outer_path, span);
    if (file)
        vector_push(parts, (struct mapping){span->start, span->start + span->size, 0, file});
}

static void find_in_memory(struct mapped_files *files, const struct event *mapping,
                           mapping_list *out)
{
    const struct map_event *map = &mapping->map;
    AUTO_FREE char *memory = must_format("/proc/%u/mem", mapping->pid);
    AUTO_FREE char *unpacked = dex_probe_unpacked_path(map->path);
    AUTO_CLOSE int fd = file_finder_open_path(memory, &(struct stat){0});
    struct file_span span = {fd, map->start, map->size};
    span.size = dex_probe_size(&span);
    if (span.size <= map->size)
        add_part(files, mapping->pid, unpacked ?: "[dex]", memory, &span, out);
}

static void list_parts(struct mapped_files *files, const struct event *mapping,
                       const struct file_span *span, mapping_list *parts)
{
    const char *path = mapping->map.path;
    add_part(files, mapping->pid, path, path, span, parts);
    AUTO(zip_deinit) struct zip zip;
    bool is_zip = zip_init(&zip, span) && !parts->count;
    for (struct zip_member member; is_zip && zip_next(&zip, &member);) {
        if (!has_suffix(member.name, ".dex"))
            continue;
        AUTO_FREE char *inner_path = must_format("%s!/%s", path, member.name);
        add_part(files, mapping->pid, inner_path, path, &member.contents, parts);
    }
}

static void find_in_file(struct mapped_dex *known, struct mapped_files *files,
                         const struct event *mapping, mapping_list *out)
{
    const struct map_event *map = &mapping->map;
    struct stat status;
    AUTO_CLOSE int fd = file_finder_open(mapping, &status);
    if (fd < 0)
        return;
    uint64_t version[] = {status.st_ino, status.st_size, status.st_mtim.tv_sec,
                          status.st_mtim.tv_nsec};
    uint64_t key = XXH64(map->path, strlen(map->path), XXH64(version, sizeof(version), 0));
    mapping_list *parts = table_get_pointer(&known->archives, key);
    if (!parts) {
        if (known->archives.count >= MAX_ARCHIVES)
            mapped_dex_deinit(known);
        parts = must_calloc(1, sizeof(*parts));
        list_parts(files, mapping, &(struct file_span){fd, 0, status.st_size}, parts);
        table_put_pointer(&known->archives, key, parts);
    }
    vector_for_each (part, parts) {
        uint64_t from = MAX(part->start, map->offset), to = MIN(part->end, map->offset + map->size);
        uint64_t bias = map->start - map->offset;
        if (from < to)
            vector_push(out,
                        (struct mapping){bias + from, bias + to, from - part->start, part->file});
    }
}

void mapped_dex_find(struct mapped_dex *known, struct mapped_files *files,
                     const struct event *mapping, mapping_list *out)
{
    if (mapping->map.kind == MAP_BYTECODE || dex_probe_is_in_memory(mapping->map.path))
        find_in_memory(files, mapping, out);
    else if (dex_probe_is_likely(mapping->map.path))
        find_in_file(known, files, mapping, out);
}
