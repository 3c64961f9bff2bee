#include "host/search/file_tree.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <xxhash.h>

#include "host/elf/elf_file.h"
#include "shared/base/affix.h"
#include "shared/binary/elf_probe.h"
#include "shared/binary/zip.h"

struct walk {
    struct file_tree *tree;
    struct table visited;
};

static bool first_visit(struct walk *walk, const char *folder)
{
    struct stat status;
    struct statfs system;
    if (stat(folder, &status) != 0 || statfs(folder, &system) != 0 ||
        system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC)
        return false;
    uint64_t key = table_hash(status.st_dev) ^ status.st_ino;
    if (table_get(&walk->visited, key))
        return false;
    table_put(&walk->visited, key, 1);
    return true;
}

/* Returns the type of an entry or of its link's target: DT_REG, DT_DIR, or a type to skip. */
static int entry_type(const struct dirent *entry, const char *path, bool at_top)
{
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    struct stat status;
    char first;
    if (stat(path, &status) != 0 ||
        (S_ISDIR(status.st_mode) && !at_top && readlink(path, &first, 1) == 1 && first == '/'))
        return DT_UNKNOWN;
    return IFTODT(status.st_mode);
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void walk_folder(struct walk *walk, const char *folder, bool at_top)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = first_visit(walk, folder) ? scandir(folder, &entries, NULL, by_bytes) : 0;
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        AUTO_FREE char *path = must_format("%s%s%s", folder, separator, entry->d_name);
        int type = entry_type(entry, path, at_top);
        if (type == DT_REG)
            vector_push(&walk->tree->files, (struct tree_file){.path = TAKE(path)});
        else if (type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                 strcmp(entry->d_name, "..") != 0)
            walk_folder(walk, path, false);
    }
}

static void exclude_ancestors(struct walk *walk, const char *root)
{
    AUTO_FREE char *path = realpath(root, NULL);
    for (char *slash; path && path[1] && (slash = strrchr(path, '/'));) {
        slash[slash == path] = 0;
        first_visit(walk, path);
    }
}

static void walk_root(struct file_tree *tree, const char *root)
{
    struct stat status;
    if (stat(root, &status) != 0)
        return;
    if (S_ISREG(status.st_mode))
        vector_push(&tree->files, (struct tree_file){.path = must_strdup(root)});
    if (!S_ISDIR(status.st_mode))
        return;
    struct walk walk = {.tree = tree};
    exclude_ancestors(&walk, root);
    walk_folder(&walk, root, true);
    table_deinit(&walk.visited);
}

void file_tree_add(struct file_tree *tree, const char *root)
{
    vector_push(&tree->roots, must_strdup(root));
}

void file_tree_walk(struct file_tree *tree)
{
    vector_for_each (root, &tree->roots)
        walk_root(tree, *root);
    string_list_deinit(&tree->roots);
}

void file_tree_deinit(struct file_tree *tree)
{
    string_list_deinit(&tree->roots);
    vector_for_each (file, &tree->files)
        free(file->path);
    table_for_each (entry, &tree->by_identity) {
        for (struct tree_match *match = table_entry_pointer(entry), *next; match; match = next) {
            next = match->next;
            free(match->member);
            free(match);
        }
    }
    vector_deinit(&tree->files);
    table_deinit(&tree->by_name);
    table_deinit(&tree->by_identity);
}

bool file_tree_is_module_name(const char *path)
{
    const char *ending = strstr(basename(path), ".ko");
    return ending && (!strcmp(ending, ".ko") || !strcmp(ending, ".ko.xz") ||
                      !strcmp(ending, ".ko.zst") || !strcmp(ending, ".ko.gz"));
}

static uint64_t name_key(const char *path)
{
    static const char *const endings[] = {".xz", ".zst", ".gz", ".debug", ".dbg", ".sym"};
    AUTO_FREE char *name = must_strdup(basename(path));
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        char *dot = strrchr(name, '.');
        if (dot && !strcmp(dot, endings[i]))
            *dot = 0;
    }
    if (has_prefix(name, "vmlinux-"))
        name[strlen("vmlinux")] = 0;
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return XXH3_64bits(name, strlen(name));
}

const struct tree_file *file_tree_by_name(struct file_tree *tree, const char *path)
{
    pthread_mutex_lock(&tree->lock);
    file_tree_walk(tree);
    for (size_t i = tree->files.count; !tree->has_names && i-- > 0;) {
        struct tree_file *file = &tree->files.items[i];
        uint64_t key = name_key(file->path);
        file->next_by_name = table_get_pointer(&tree->by_name, key);
        table_put_pointer(&tree->by_name, key, file);
    }
    tree->has_names = true;
    pthread_mutex_unlock(&tree->lock);
    return table_get_pointer(&tree->by_name, name_key(path));
}

static uint64_t identity_key(const struct identity *identity)
{
    return XXH3_64bits_withSeed(identity->bytes, identity->size, identity->kind);
}

/* Modules and dwz files have no program headers, and some debug files have stale ones. */
static struct identity read_build_id(const struct file_span *span)
{
    struct identity identity = elf_probe_build_id(span);
    return identity.kind ? identity : elf_file_read_build_id(span);
}

static void visit_if_elf(const char *member, const struct file_span *span, elf_visitor *visit,
                         void *context)
{
    if (elf_probe_is_elf(span))
        visit(context, member, span);
}

void file_tree_visit_elf(const char *path, elf_visitor *visit, void *context)
{
    struct file_span span;
    AUTO_ERROR struct error *error = elf_file_open_span(path, &span);
    if (error)
        return;
    AUTO(zip_deinit) struct zip zip = {0};
    char magic[SELFMAG] = {0};
    file_span_read(&span, 0, magic, sizeof(magic));
    if (!memcmp(magic, ELFMAG, SELFMAG)) {
        visit(context, NULL, &span);
    } else if (!memcmp(magic, "PK", 2) && zip_init(&zip, &span)) {
        for (struct zip_member member; zip_next(&zip, &member);)
            visit_if_elf(member.name, &member.contents, visit, context);
    }
    close(span.fd);
}

struct indexing {
    struct file_tree *tree;
    struct tree_file *file;
    enum identity_kind kind;
};

static void index_span(void *context, const char *member, const struct file_span *span)
{
    const struct indexing *indexing = context;
    struct identity identity =
        indexing->kind == IDENTITY_BUILD_ID ? read_build_id(span) : elf_probe_code_hash(span);
    if (!identity.kind) {
        indexing->file->needs_hash = true;
        return;
    }
    struct table *index = &indexing->tree->by_identity;
    uint64_t key = identity_key(&identity);
    struct tree_match *match = must_malloc(sizeof(*match));
    *match = (struct tree_match){indexing->file->path, member ? must_strdup(member) : NULL,
                                 table_get_pointer(index, key)};
    table_put_pointer(index, key, match);
}

/* Backwards, so that each list of matches is in the order of the walk. */
static void index_files(struct file_tree *tree, enum identity_kind kind)
{
    for (size_t i = tree->files.count; i-- > 0;) {
        struct tree_file *file = &tree->files.items[i];
        if (kind == IDENTITY_BUILD_ID || file->needs_hash)
            file_tree_visit_elf(file->path, index_span, &(struct indexing){tree, file, kind});
    }
}

const struct tree_match *file_tree_by_identity(struct file_tree *tree,
                                               const struct identity *identity)
{
    pthread_mutex_lock(&tree->lock);
    file_tree_walk(tree);
    if (!tree->has_build_ids)
        index_files(tree, IDENTITY_BUILD_ID);
    tree->has_build_ids = true;
    if (identity->kind == IDENTITY_CODE_HASH && !tree->has_code_hashes) {
        index_files(tree, IDENTITY_CODE_HASH);
        tree->has_code_hashes = true;
    }
    const struct tree_match *match = table_get_pointer(&tree->by_identity, identity_key(identity));
    pthread_mutex_unlock(&tree->lock);
    return match;
}
