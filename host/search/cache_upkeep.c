#include "host/search/cache_upkeep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "host/base/quantity.h"
#include "host/search/cache.h"
#include "host/search/cached_files.h"
#include "host/search/file_tree.h"
#include "host/search/split_dwarf.h"

struct addition {
    const char *path;
    const struct warning_sink *warnings;
    struct cache_additions *counts;
    struct error *error;
};

/* False for what no recording can refer to, such as a .o file. */
static bool key_for(const struct elf_file *file, struct cached_key *key)
{
    uint64_t unit_id;
    if (file->build_id.kind) {
        *key = cached_files_key(&file->build_id);
        return true;
    }
    if (split_dwarf_unit_id(file, &unit_id)) {
        *key = cached_files_split_key(unit_id);
        return true;
    }
    if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
        return false;
    struct identity hash = elf_file_code_hash(file);
    *key = hash.kind ? cached_files_key(&hash) : cached_files_debuglink_key(elf_file_crc(file));
    return hash.kind || (file->contents & (CONTENT_SYMBOLS | CONTENT_DWARF));
}

static void add_file(struct addition *addition, const char *name, struct elf_file *file,
                     struct error *failure)
{
    AUTO_ERROR struct error *error = failure ?: elf_file_check_sections(file);
    if (error && error->errnum != ENOEXEC)
        warning_emit(addition->warnings, "cannot add %s: %s; replace it with a good copy", name,
                     error->message);
    struct cached_key key;
    bool added;
    if (error || addition->error || !key_for(file, &key))
        return;
    addition->error = cached_files_put(key, name, file, &added);
    addition->counts->added += added;
    addition->counts->present += !added;
    addition->counts->added_size += added ? file->size : 0;
}

static void add_span(void *context, const char *member, const struct file_span *span)
{
    struct addition *addition = context;
    AUTO_FREE char *name =
        member ? must_format("%s!/%s", addition->path, member) : must_strdup(addition->path);
    AUTO_ELF_FILE struct elf_file *file = NULL;
    struct error *error = elf_file_map(span, &file);
    add_file(addition, name, file, error);
}

static void add_module(struct addition *addition)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    struct error *error = elf_file_open(addition->path, &file);
    add_file(addition, addition->path, file, error);
}

struct error *cache_add(const char *path, const struct warning_sink *warnings,
                        struct cache_additions *counts)
{
    AUTO_FREE char *root = realpath(path, NULL);
    if (!root || access(root, R_OK) != 0)
        return error_remedy(error_errno(errno, "cannot read %s", path), "check the path");
    AUTO(file_tree_deinit) struct file_tree tree = {0};
    file_tree_add(&tree, root);
    file_tree_walk(&tree);
    vector_for_each (file, &tree.files) {
        struct addition addition = {file->path, warnings, counts, NULL};
        if (file_tree_is_module_name(file->path))
            add_module(&addition);
        else
            file_tree_visit_elf(file->path, add_span, &addition);
        TRY(addition.error);
    }
    return NULL;
}

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

/* The next name in an open folder, or NULL, whose type is `type`. Links are not followed. */
static const char *next_of_type(DIR *folder, mode_t type, struct stat *status)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            fstatat(dirfd(folder), entry->d_name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (status->st_mode & S_IFMT) == type)
            return entry->d_name;
    }
    return NULL;
}

static bool is_download(const char *name)
{
    return strstr(name, CACHED_DOWNLOAD_MARK) || !strcmp(name, CACHE_BLOB_NAME);
}

static void describe_files(const char *path, struct cache_entry *entry)
{
    entry->name = file_read_line("%s/" CACHED_NAME_FILE, path) ?: must_strdup("");
    AUTO(close_folder) DIR *folder = opendir(path);
    AUTO(table_deinit) struct table inodes = {0};
    struct stat status;
    for (const char *name; (name = next_of_type(folder, S_IFREG, &status));) {
        /* Devices that have the same file share one inode. */
        bool counts = strcmp(name, CACHED_NAME_FILE) != 0 && !table_get(&inodes, status.st_ino);
        table_put(&inodes, status.st_ino, true);
        entry->size += counts ? status.st_size : 0;
        entry->download_size += counts && is_download(name) ? status.st_size : 0;
        entry->has_code |= strstr(name, "code") != NULL;
        entry->has_symbols |= strstr(name, "symbols") != NULL;
        entry->has_dwarf |= strstr(name, "dwarf") != NULL;
    }
}

static void list_kind(const char *root, const char *kind, cache_entries *out)
{
    AUTO_FREE char *path = must_format("%s/%s", root, kind);
    AUTO(close_folder) DIR *folder = opendir(path);
    struct stat status;
    for (const char *key; (key = next_of_type(folder, S_IFDIR, &status));) {
        struct cache_entry entry = {.kind = must_strdup(kind),
                                    .key = must_strdup(key),
                                    .last_used = status.st_mtime,
                                    .last_used_ns = status.st_mtim.tv_nsec};
        AUTO_FREE char *entry_path = must_format("%s/%s", path, key);
        describe_files(entry_path, &entry);
        vector_push(out, entry);
    }
}

static int latest_first(const void *left, const void *right)
{
    const struct cache_entry *a = left, *b = right;
    return COMPARE(b->last_used, a->last_used) ?: COMPARE(b->last_used_ns, a->last_used_ns) ?: strcmp(a->name, b->name) ?: strcmp(a->key, b->key);
}

struct error *cache_list(cache_entries *out)
{
    AUTO_FREE char *root = cache_root();
    AUTO(close_folder) DIR *folder = root ? opendir(root) : NULL;
    if (root && !folder && errno != ENOENT)
        return error_remedy(error_errno(errno, "cannot read the cache at %s", root),
                            "check XDG_CACHE_HOME");
    struct stat status;
    for (const char *kind; (kind = next_of_type(folder, S_IFDIR, &status));)
        list_kind(root, kind, out);
    vector_sort(out, latest_first);
    return NULL;
}

void cache_entries_deinit(cache_entries *entries)
{
    vector_for_each (entry, entries) {
        free(entry->kind);
        free(entry->key);
        free(entry->name);
    }
    vector_deinit(entries);
}

/* Another process may be pruning too, or writing a new file into the entry. */
static struct error *remove_entry(const struct cache_entry *entry, bool only_downloads)
{
    AUTO_FREE char *root = cache_root();
    AUTO_FREE char *path = must_format("%s/%s/%s", root, entry->kind, entry->key);
    AUTO(close_folder) DIR *folder = opendir(path);
    struct stat status;
    for (const char *name; (name = next_of_type(folder, S_IFREG, &status));) {
        if ((!only_downloads || is_download(name)) && unlinkat(dirfd(folder), name, 0) != 0 &&
            errno != ENOENT)
            return error_remedy(error_errno(errno, "cannot remove %s/%s", path, name),
                                "check the folder's permissions");
    }
    rmdir(path);
    return NULL;
}

struct error *cache_prune(time_t cutoff, uint64_t max_size, struct cache_removals *counts)
{
    AUTO(cache_entries_deinit) cache_entries entries = {0};
    TRY(cache_list(&entries));
    *counts = (struct cache_removals){0};
    vector_for_each (entry, &entries) {
        if (!counts->removed && entry->last_used > cutoff &&
            entry->size <= max_size - counts->kept_size) {
            counts->kept++;
            counts->kept_size += entry->size;
            continue;
        }
        TRY(remove_entry(entry, false));
        counts->removed++;
        counts->removed_size += entry->size;
    }
    return NULL;
}

struct error *cache_enforce_quota(void)
{
    uint64_t quota = UINT64_C(5) << 30, total = 0;
    const char *setting = getenv("FARSTACK_CACHE_QUOTA") ?: "";
    if (*setting && !quantity_parse_size(setting, &quota))
        return error_create("FARSTACK_CACHE_QUOTA is \"%s\", which is not a size; set it to one "
                            "such as 20G",
                            setting);
    AUTO(cache_entries_deinit) cache_entries entries = {0};
    TRY(cache_list(&entries));
    vector_for_each (entry, &entries) {
        bool is_latest = !total;
        total += entry->download_size;
        if (total > quota && entry->download_size && !is_latest)
            TRY(remove_entry(entry, entry->download_size < entry->size));
    }
    return NULL;
}
