#include "host/objects/cached_files.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

#include "host/objects/cache.h"

struct cached_key cached_files_key(const struct identity *identity)
{
    return (struct cached_key){identity->kind == IDENTITY_CODE_HASH ? "code-hash" : "build-id",
                               identity_format(identity)};
}

struct cached_key cached_files_debuglink_key(uint32_t crc)
{
    struct cached_key key = {.kind = "debuglink"};
    snprintf(key.id.text, sizeof(key.id.text), "%08" PRIx32, crc);
    return key;
}

struct cached_key cached_files_split_key(uint64_t unit_id)
{
    struct cached_key key = {.kind = "dwo"};
    snprintf(key.id.text, sizeof(key.id.text), "%016" PRIx64, unit_id);
    return key;
}

static const char *name_for_contents(unsigned contents)
{
    static const char *const names[] = {
        "dwarf", "code",       "symbols",       "code+symbols",
        "dwarf", "code+dwarf", "symbols+dwarf", "code+symbols+dwarf"};
    return names[(contents & CONTENT_CODE ? 1 : 0) | (contents & CONTENT_SYMBOLS ? 2 : 0) |
                 (contents & CONTENT_DWARF ? 4 : 0)];
}

/* Whether the cached file is sound, and at least as good as `file`. */
static bool is_as_good(const char *path, const struct elf_file *file)
{
    AUTO_ELF_FILE struct elf_file *cached = NULL;
    AUTO_ERROR struct error *error = elf_file_open(path, &cached);
    if (error)
        return false;
    if (cached->size == file->size)
        return !memcmp(cached->bytes, file->bytes, file->size);
    return !cached->lost_sections && identity_equal(&cached->build_id, &file->build_id) &&
           !(file->contents & ~cached->contents) && cached->symbol_count >= file->symbol_count;
}

struct error *cached_files_put(struct cached_key key, const char *name, const struct elf_file *file,
                               bool *added)
{
    const char *file_name = name_for_contents(file->contents);
    AUTO_FREE char *folder = cache_entry_path(key.kind, key.id.text);
    AUTO_FREE char *path = must_format("%s/%s", folder ?: "", file_name);
    bool present = folder && is_as_good(path, file);
    if (added)
        *added = !present;
    if (present) {
        cache_touch(folder);
        return NULL;
    }
    if (file_image_has_changed(&file->image))
        return error_create("cannot add %s: it is being overwritten; try again later", name);
    TRY(cache_write_file(key.kind, key.id.text, file_name, file->bytes, file->size));

    /* A debug file's name is often just its build ID. */
    AUTO_FREE char *known = file_read_line("%s/" CACHED_NAME_FILE, folder);
    if (known && !(file->contents & CONTENT_CODE))
        return NULL;
    return cache_write_file(key.kind, key.id.text, CACHED_NAME_FILE, name, strlen(name));
}

static int is_elf_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, CACHED_NAME_FILE) != 0;
}

void cached_files_visit(struct cached_key key, void (*visit)(void *context, const char *path),
                        void *context)
{
    AUTO_FREE char *folder = cache_entry_path(key.kind, key.id.text);
    AUTO_FREE struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, is_elf_name, alphasort) : 0;
    if (count > 0)
        cache_touch(folder);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path = must_format("%s/%s", folder, entry->d_name);
        visit(context, path);
    }
}
