#include "host/search/cached_files.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "host/elf/build_match.h"
#include "host/search/cache.h"
#include "shared/base/affix.h"
#include "shared/wire/protocol.h"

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

struct cached_source cached_source_of_device(const char *device)
{
    struct cached_source source;
    snprintf(source.text, sizeof(source.text), "%016" PRIx64, XXH3_64bits(device, strlen(device)));
    return source;
}

char *cached_files_partial_key(const struct identity *identity, struct cached_source device)
{
    return must_format("%s-%016" PRIx64, device.text, XXH3_64bits(identity, sizeof(*identity)));
}

enum standing { WORSE, AS_GOOD, OTHER_BUILD };

/* How the cached file at `path`, if there is a sound one, compares with `file`. */
static enum standing compare_cached(const char *path, struct elf_file *file)
{
    AUTO_ELF_FILE struct elf_file *cached = NULL;
    AUTO_ERROR struct error *error = elf_file_open(path, &cached);
    if (error || cached->lost_sections || !identity_equal(&cached->build_id, &file->build_id))
        return WORSE;
    if (cached->size == file->size && !memcmp(cached->bytes, file->bytes, file->size))
        return AS_GOOD;
    if (build_mismatch(elf_file_fingerprint(file), cached))
        return OTHER_BUILD;
    return cached->size != file->size && !(file->contents & ~cached->contents) &&
                   cached->symbol_count >= file->symbol_count
               ? AS_GOOD
               : WORSE;
}

static struct error *write_name(struct cached_key key, const char *name,
                                const struct elf_file *file)
{
    /* A debug file's name is often only its build ID. */
    AUTO_FREE char *folder = cache_entry_path(key.kind, key.id.text);
    AUTO_FREE char *known = file_read_line("%s/" CACHED_NAME_FILE, folder);
    if (known && !(file->contents & CONTENT_CODE))
        return NULL;
    return cache_write_file(key.kind, key.id.text, CACHED_NAME_FILE, name, strlen(name));
}

struct error *cached_files_put(struct cached_key key, const char *name, struct elf_file *file,
                               bool *added)
{
    AUTO_FREE char *folder = cache_entry_path(key.kind, key.id.text);
    AUTO_FREE char *plain = must_format("%s/%s", folder ?: "", name_for_contents(file->contents));
    AUTO_FREE char *second = must_format("%s-%08" PRIx32, plain, elf_file_fingerprint(file)->copy);
    enum standing standing = folder ? compare_cached(plain, file) : WORSE;
    const char *path = standing == OTHER_BUILD ? second : plain;
    *added = (standing == OTHER_BUILD ? compare_cached(second, file) : standing) != AS_GOOD;
    if (!*added) {
        cache_touch(folder);
        return NULL;
    }
    if (file_image_has_changed(&file->image))
        return error_create("cannot add %s: it is being overwritten; try again later", name);
    TRY(cache_write_file(key.kind, key.id.text, basename(path), file->bytes, file->size));
    return write_name(key, name, file);
}

struct error *cached_files_put_download(const struct identity *identity,
                                        struct cached_source source, const char *name,
                                        struct elf_file *file, const char *path)
{
    struct cached_key key = cached_files_key(identity);
    AUTO_FREE char *file_name =
        must_format("%s" CACHED_DOWNLOAD_MARK "%s-%08" PRIx32, name_for_contents(file->contents),
                    source.text, elf_file_fingerprint(file)->copy);
    /* What was downloaded may have been an archive, or compressed. */
    struct stat status;
    if (!path || stat(path, &status) || (size_t)status.st_size != file->size ||
        !cache_link_file(key.kind, key.id.text, file_name, path))
        TRY(cache_write_file(key.kind, key.id.text, file_name, file->bytes, file->size));
    return write_name(key, name, file);
}

static int is_elf_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, CACHED_NAME_FILE) != 0;
}

/* The paths of the key's files. Looking counts as a use. */
static void list_files(struct cached_key key, string_list *out)
{
    AUTO_FREE char *folder = cache_entry_path(key.kind, key.id.text);
    AUTO_FREE struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, is_elf_name, alphasort) : 0;
    if (count > 0)
        cache_touch(folder);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        vector_push(out, must_format("%s/%s", folder, entry->d_name));
    }
}

/* The rest of the file's name from its source on, or NULL if no device sent it. */
static const char *sender_of(const char *path)
{
    const char *mark = strstr(basename(path), CACHED_DOWNLOAD_MARK);
    const char *source = mark ? mark + strlen(CACHED_DOWNLOAD_MARK) : NULL;
    return source && !has_prefix(source, CACHED_FROM_SERVER.text) ? source : NULL;
}

void cached_files_visit(struct cached_key key, void (*visit)(void *context, const char *path),
                        void *context)
{
    AUTO(string_list_deinit) string_list paths = {0};
    list_files(key, &paths);
    vector_for_each (path, &paths) {
        if (!sender_of(*path))
            visit(context, *path);
    }
}

static void list_sent(const struct identity *identity, const char *device, string_list *out)
{
    AUTO(string_list_deinit) string_list paths = {0};
    AUTO_FREE char *copy = must_format("-%08" PRIx32, identity->fingerprint.copy);
    list_files(cached_files_key(identity), &paths);
    vector_for_each (path, &paths) {
        const char *sender = sender_of(*path);
        if (sender && has_prefix(sender, device) &&
            (!identity_is_measured(identity) || strstr(sender, copy)))
            vector_push(out, TAKE(*path));
    }
}

char *cached_files_find_from_device(const struct identity *identity, struct cached_source device)
{
    AUTO(string_list_deinit) string_list paths = {0};
    list_sent(identity, device.text, &paths);
    return paths.count == 1 ? TAKE(paths.items[0]) : NULL;
}

char *cached_files_find_from_any_device(const struct identity *identity)
{
    AUTO(string_list_deinit) string_list paths = {0};
    if (identity_is_measured(identity))
        list_sent(identity, "", &paths);
    /* The newest, so that one device's odd copy does not make every other send its own. */
    char **newest = NULL;
    struct timespec latest = {0};
    vector_for_each (path, &paths) {
        struct stat status;
        if (!stat(*path, &status) &&
            (COMPARE(status.st_mtim.tv_sec, latest.tv_sec)
                 ?: COMPARE(status.st_mtim.tv_nsec, latest.tv_nsec)) >= 0) {
            newest = path;
            latest = status.st_mtim;
        }
    }
    return newest ? TAKE(*newest) : NULL;
}
