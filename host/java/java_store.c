#include "host/java/java_store.h"

#include <fcntl.h>
#include <xxhash.h>

#include "host/java/dex_search.h"
#include "shared/base/affix.h"

/* A file under --symbols that says which build it is the mapping of. */
struct marked_mapping {
    char *id;
    const char *path;
    bool is_read;
    struct proguard *mapping;
};

struct java_store {
    struct search_scope *scope;
    struct table by_key;
    struct dex_search search;
    struct proguard *named; /* by the user, or NULL */
    bool has_listed_mappings;
    VECTOR(struct marked_mapping) mappings;
};

struct error *java_store_create(struct search_scope *scope, struct java_store **out)
{
    struct proguard *named = NULL;
    if (scope->search.proguard_mapping)
        TRY(proguard_read(scope->search.proguard_mapping, &named));
    *out = must_memdup(&(struct java_store){.scope = scope, .named = named}, sizeof(**out));
    return NULL;
}

void java_store_destroy(struct java_store *store)
{
    if (!store)
        return;
    table_for_each (entry, &store->by_key) {
        AUTO_FREE struct bytecode *bytecode = table_entry_pointer(entry);
        dex_index_deinit(&bytecode->index);
        buffer_deinit(&bytecode->bytes);
        file_set_deinit(&bytecode->search);
    }
    vector_for_each (marked, &store->mappings) {
        free(marked->id);
        proguard_destroy(marked->mapping);
    }
    vector_deinit(&store->mappings);
    proguard_destroy(store->named);
    dex_search_deinit(&store->search);
    table_deinit(&store->by_key);
    free(store);
}

struct bytecode *java_store_get(struct java_store *store, const struct identity *identity,
                                const char *path, const struct map_hint *hint)
{
    path = string_pool_keep(&store->scope->strings, path);
    uint64_t key = XXH3_64bits_withSeed(identity, sizeof(*identity), (uintptr_t)path);
    struct bytecode *bytecode = table_get_pointer(&store->by_key, key);
    if (bytecode)
        return bytecode;
    bytecode = must_malloc(sizeof(*bytecode));
    *bytecode = (struct bytecode){
        .search = {.scope = store->scope, .identity = *identity, .path = path, .hint = *hint},
        .store = store};
    table_put_pointer(&store->by_key, key, bytecode);
    return bytecode;
}

const struct dex_index *bytecode_index(struct bytecode *bytecode)
{
    if (!bytecode->is_sought &&
        dex_search_find(&bytecode->store->search, &bytecode->search, &bytecode->bytes)) {
        dex_index_init(&bytecode->index, bytecode->bytes.bytes, bytecode->bytes.size);
        if (!bytecode->index.methods.count)
            file_set_log(&bytecode->search, bytecode->search.path,
                         "not used: it holds no dex file of a version from 35 to 40");
    }
    bytecode->is_sought = true;
    return bytecode->index.methods.count ? &bytecode->index : NULL;
}

static void list_mappings(struct java_store *store, struct file_tree *tree)
{
    file_tree_walk(tree);
    vector_for_each (file, &tree->files) {
        if (!has_suffix(file->path, ".txt") && !has_suffix(file->path, ".map"))
            continue;
        char head[PROGUARD_HEAD_SIZE];
        AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        ssize_t size = fd < 0 ? 0 : read(fd, head, sizeof(head));
        char *id = size > 0 ? proguard_find_id(head, size) : NULL;
        if (id)
            vector_push(&store->mappings, (struct marked_mapping){.id = id, .path = file->path});
    }
}

bool java_store_may_have_mappings(struct java_store *store)
{
    for (size_t i = 0; !store->has_listed_mappings && i < store->scope->search.symbol_count; i++)
        list_mappings(store, search_scope_tree(store->scope, i));
    store->has_listed_mappings = true;
    return store->named || store->mappings.count;
}

static struct proguard *find_marked(struct java_store *store, const char *id)
{
    if (!java_store_may_have_mappings(store))
        return NULL;
    vector_for_each (marked, &store->mappings) {
        if (strcmp(marked->id, id) != 0)
            continue;
        AUTO_ERROR struct error *error =
            marked->is_read ? NULL : proguard_read(marked->path, &marked->mapping);
        marked->is_read = true;
        if (error)
            search_scope_warn(store->scope, marked->path, "%s", error->message);
        if (marked->mapping)
            return marked->mapping;
    }
    return NULL;
}

struct proguard *java_store_mapping(struct java_store *store, const char *id, const char *subject)
{
    const char *named_id = store->named ? proguard_id(store->named) : NULL;
    if (!id || (named_id && !strcmp(id, named_id)))
        return store->named;
    struct proguard *marked = find_marked(store, id);
    if (!marked && named_id && subject)
        search_scope_warn(store->scope, id,
                          "%s is not used for %s: its ID is %s, and that of the code is %s; give "
                          "the mapping of that very build",
                          store->scope->search.proguard_mapping, subject, named_id, id);
    return marked ?: named_id ? NULL : store->named;
}

void java_store_warn_of_unused_mapping(struct java_store *store, const char *path)
{
    if (store->named)
        search_scope_warn(store->scope, path,
                          "the mapping is not applied to %s: there is no copy of it; pass its APK "
                          "with --symbols",
                          path);
}
