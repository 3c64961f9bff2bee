#include "host/objects/object_store.h"

#include <errno.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "host/objects/candidate.h"
#include "host/objects/debuginfod.h"
#include "host/objects/decompress.h"

/* `type` is S_IFDIR, S_IFREG, or 0 for either. */
static struct error *check_argument(const char *option, const char *path, mode_t type)
{
    struct stat status;
    if (!path)
        return NULL;
    if (stat(path, &status) != 0 || access(path, S_ISDIR(status.st_mode) ? X_OK : R_OK) != 0)
        return error_remedy(error_errno(errno, "cannot read %s", path), "check the path after %s",
                            option);
    mode_t found = status.st_mode & S_IFMT;
    if (type ? found == type : found == S_IFDIR || found == S_IFREG)
        return NULL;
    return error_create("cannot read %s: it is not a %s; check the path after %s", path,
                        type == S_IFDIR ? "folder" : "regular file", option);
}

struct error *object_store_create(const struct object_search *search, struct object_store **out)
{
    for (size_t i = 0; i < search->symbol_count; i++)
        TRY(check_argument("--symbols", search->symbols[i], 0));
    TRY(check_argument("--sysroot", search->sysroot, S_IFDIR));
    TRY(check_argument("--vmlinux", search->vmlinux, S_IFREG));
    struct object_store *store = must_calloc(1, sizeof(*store));
    store->search = *search;
    store->symbol_folders = must_calloc(search->symbol_count + 1, sizeof(*store->symbol_folders));
    store->debuginfod = debuginfod_create(search->debuginfod, search->warnings);
    *out = store;
    return NULL;
}

void object_store_destroy(struct object_store *store)
{
    if (!store)
        return;
    vector_for_each (object, &store->objects)
        object_destroy(*object);
    for (size_t i = 0; i < store->search.symbol_count; i++)
        file_tree_deinit(&store->symbol_folders[i].tree);
    free(store->symbol_folders);
    debuginfod_destroy(store->debuginfod);
    file_tree_deinit(&store->sysroot_kernels.tree);
    file_tree_deinit(&store->local_kernels.tree);
    vector_deinit(&store->objects);
    table_deinit(&store->by_identity);
    table_deinit(&store->supplements);
    table_deinit(&store->warned);
    string_pool_deinit(&store->strings);
    free(store);
}

struct error *object_store_check(const struct object_store *store)
{
    vector_for_each (object, &store->objects) {
        vector_for_each (held, &(*object)->files) {
            if (file_image_has_changed(&(*held)->file->image))
                return error_create("cannot trust the names from %s: it was overwritten while in "
                                    "use; resolve again once it is complete",
                                    (*held)->place);
        }
    }
    return NULL;
}

static struct object *make_object(struct object_store *store, const struct identity *identity,
                                  const char *path, bool is_supplement)
{
    struct object *object = must_malloc(sizeof(*object));
    *object = (struct object){.store = store,
                              .index = is_supplement ? UINT32_MAX : store->next_index++,
                              .identity = *identity,
                              .path = string_pool_keep(&store->strings, path),
                              .is_supplement = is_supplement};
    vector_push(&store->objects, object);
    return object;
}

/* Objects without an identity are told apart by their paths. */
static struct object *find_or_make(struct object_store *store, const struct identity *identity,
                                   const char *path, bool is_supplement)
{
    struct table *table = is_supplement ? &store->supplements : &store->by_identity;
    const char *pathless = identity->kind ? NULL : string_pool_keep(&store->strings, path);
    uint64_t key = XXH3_64bits(identity, sizeof(*identity)) ^ (uintptr_t)pathless;
    struct object *first = table_get_pointer(table, key);
    for (struct object *object = first; object; object = object->next_with_key) {
        if (pathless ? object->path == pathless : identity_equal(&object->identity, identity))
            return object;
    }
    struct object *object = make_object(store, identity, path, is_supplement);
    object->next_with_key = first;
    table_put_pointer(table, key, object);
    return object;
}

struct object *object_store_get(struct object_store *store, const struct identity *identity,
                                const char *path)
{
    struct object *object = find_or_make(store, identity ?: &(struct identity){0}, path, false);
    if (!object->identity.kind)
        object_log(object, object->path, "not searched for: its identity was not recorded");
    return object;
}

void object_store_set_origin(struct object_store *store, struct recording_origin origin)
{
    store->origin = origin;
    if (!store->search.own_files_only)
        store->search.local = !origin.arch || origin.arch == ARCH_NATIVE;
}

struct object *object_store_get_by_path(struct object_store *store, const char *path,
                                        const struct map_hint *hint)
{
    size_t known = store->objects.count;
    struct object *object = find_or_make(store, &(struct identity){0}, path, false);
    if (store->objects.count > known) {
        object->awaits_match = true;
        object->hint = *hint;
    }
    return object;
}

struct object *object_store_supplement(struct object_store *store, const struct identity *identity,
                                       const char *path)
{
    return find_or_make(store, identity, path, true);
}

static struct object *add_image(struct object_store *store, const char *path, const void *bytes,
                                size_t size, bool lone)
{
    struct buffer image = {0};
    buffer_put(&image, bytes, size);
    struct elf_file *file = NULL;
    AUTO_ERROR struct error *error = elf_file_adopt(&image, &file);
    if (error)
        return NULL;
    struct identity identity = {0};
    if (!lone)
        identity = file->build_id.kind ? file->build_id : elf_file_code_hash(file);
    struct object *object = identity.kind ? object_store_get(store, &identity, path)
                                          : make_object(store, &identity, path, false);
    candidate_accept(object, "the recording", file);
    return object;
}

struct object *object_store_add_image(struct object_store *store, const char *path,
                                      const void *bytes, size_t size)
{
    return add_image(store, path, bytes, size, false);
}

void object_store_add_packed_image(struct object_store *store, const char *path, const void *bytes,
                                   size_t size)
{
    AUTO_BUFFER struct buffer image = {0};
    AUTO_ERROR struct error *error = decompress(bytes, size, &image);
    if (error)
        object_store_warn(store, path, "cannot use the bundled %s: %s; add the file with --symbols",
                          path, error->message);
    else
        add_image(store, path, image.bytes, image.size, false);
}

struct object *object_store_add_lone_image(struct object_store *store, const char *path,
                                           const void *bytes, size_t size)
{
    return add_image(store, path, bytes, size, true);
}

void object_store_warn(struct object_store *store, const char *subject, const char *format, ...)
{
    uint64_t key = string_pool_intern(&store->strings, subject);
    if (table_get(&store->warned, key))
        return;
    table_put(&store->warned, key, 1);
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = must_vformat(format, arguments);
    va_end(arguments);
    warning_emit(&store->search.warnings, "%s", message);
}
