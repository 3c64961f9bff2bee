#include "host/objects/search.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "host/objects/by_path.h"
#include "host/objects/cache.h"
#include "host/objects/cached_files.h"
#include "host/objects/candidate.h"
#include "host/objects/debuginfod.h"
#include "host/objects/sysroot.h"
#include "shared/base/affix.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum { ANY_NAMES = CONTENT_SYMBOLS | CONTENT_EXPORTS | CONTENT_MINIDEBUG };

struct search {
    struct object *object;
    struct object_store *store;
    unsigned wanted;
    const char *path;   /* of the file or its archive; "vmlinux" for the kernel */
    const char *member; /* or NULL */
    bool is_kernel, is_module;
};

static unsigned missing(const struct search *search)
{
    return search->wanted & ~object_contents(search->object);
}

static void offer(const struct search *search, const char *path, const char *member)
{
    if (missing(search))
        candidate_offer_path(search->object, path, member);
}

static void log_if_unseen(const struct search *search, unsigned sightings, const char *place)
{
    if (search->object->sightings == sightings)
        object_log(search->object, place, "not found");
}

static void PRINTF_LIKE(4, 5) offer_under(const struct search *search, const char *root,
                                          const char *member, const char *format, ...)
{
    if (!missing(search))
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = must_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *resolved = sysroot_resolve(root, path);
    if (resolved)
        offer(search, resolved, member);
}

/* The places in the GDB manual's "Separate Debug Files". */
static void try_path(const struct search *search, const char *root, const char *path)
{
    offer_under(search, root, search->member, "%s", path);
    if (search->member)
        return;
    const char *name = basename(path), *link = search->object->debuglink ?: name;
    AUTO_FREE char *folder = must_strndup(path, name - path);
    if (link != name)
        offer_under(search, root, NULL, "%s%s", folder, link);
    offer_under(search, root, NULL, "%s.debug/%s", folder, link);
    offer_under(search, root, NULL, DEBUG_ROOT "/%s%s", folder, link);
    offer_under(search, root, NULL, "%s.debug", path);
    offer_under(search, root, NULL, DEBUG_ROOT "/%s.debug", path);
}

static void try_build_id_tree(const struct search *search, const char *root, const char *folder)
{
    if (search->object->identity.kind != IDENTITY_BUILD_ID)
        return;
    struct identity_text id = identity_format(&search->object->identity);
    offer_under(search, root, NULL, "%s/.build-id/%.2s/%s", folder, id.text, id.text + 2);
    offer_under(search, root, NULL, "%s/.build-id/%.2s/%s.debug", folder, id.text, id.text + 2);
}

/* The few places where a file would be if `root` were the device's root. */
static void try_root(const struct search *search, const char *root)
{
    const char *path = search->path;
    if (path[0] == '/') {
        try_path(search, root, path);
        AUTO_FREE char *other = sysroot_usr_twin(path);
        try_path(search, root, other);
    }
    try_build_id_tree(search, root, DEBUG_ROOT);
    try_build_id_tree(search, root, "");
}

/* A file that was named on its own brings along the debug file that it links to. */
static void try_beside_own_files(const struct search *search)
{
    const struct object *object = search->object;
    for (size_t i = 0; object->debuglink && i < object->files.count; i++) {
        const char *place = object->files.items[i]->place;
        if (access(place, F_OK) != 0)
            continue;
        AUTO_FREE char *folder = must_format("%.*s", (int)(basename(place) - place), place);
        offer_under(search, folder[0] ? folder : ".", NULL, "%s", object->debuglink);
        offer_under(search, folder[0] ? folder : ".", NULL, ".debug/%s", object->debuglink);
    }
}

static void try_namesakes(const struct search *search, struct file_tree *tree, const char *name,
                          const char *member)
{
    for (const struct tree_file *file = name ? file_tree_by_name(tree, name) : NULL; file;
         file = file->next_by_name)
        offer(search, file->path, member);
}

struct file_tree *search_symbol_tree(struct object_store *store, size_t index)
{
    struct search_folder *folder = &store->symbol_folders[index];
    if (!folder->walked)
        file_tree_add(&folder->tree, store->search.symbols[index]);
    folder->walked = true;
    return &folder->tree;
}

static void try_symbols_by_name(const struct search *search, size_t index)
{
    struct file_tree *tree = search_symbol_tree(search->store, index);
    try_namesakes(search, tree, search->path, search->member);
    try_namesakes(search, tree, search->member, NULL);
    try_namesakes(search, tree, search->object->debuglink, NULL);
}

static void try_symbols_by_identity(const struct search *search, size_t index)
{
    struct file_tree *tree = search_symbol_tree(search->store, index);
    for (const struct tree_match *match = file_tree_by_identity(tree, &search->object->identity);
         match; match = match->next)
        offer(search, match->path, match->member);
}

/* Cheapest first, so that a large tree is read only for a file that is not where it should be. */
static void try_symbols(const struct search *search)
{
    const struct object_search *options = &search->store->search;
    for (size_t i = 0; i < options->symbol_count; i++)
        try_root(search, options->symbols[i]);
    for (size_t i = 0; i < options->symbol_count && missing(search); i++)
        try_symbols_by_name(search, i);
    for (size_t i = 0; i < options->symbol_count && missing(search); i++) {
        try_symbols_by_identity(search, i);
        if (missing(search))
            object_log(search->object, options->symbols[i], "searched: no %s with %s %s",
                       missing(search) & CONTENT_CODE ? "file" : "debug information",
                       candidate_identity_name(&search->object->identity),
                       identity_format(&search->object->identity).text);
    }
}

static struct file_tree *kernel_tree(struct search_folder *kernels, const char *root)
{
    static const char *const folders[] = {"/boot", "/lib/modules", "/usr/lib/modules",
                                          DEBUG_ROOT "/boot", DEBUG_ROOT "/lib/modules"};
    for (size_t i = 0; !kernels->walked && i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *folder = sysroot_resolve(root, folders[i]);
        if (folder)
            file_tree_add(&kernels->tree, folder);
    }
    kernels->walked = true;
    return &kernels->tree;
}

static void try_system(const struct search *search, const char *root, struct search_folder *kernels)
{
    if (!missing(search))
        return;
    unsigned sightings = search->object->sightings;
    try_root(search, root);
    if ((search->is_kernel || search->is_module) && missing(search))
        try_namesakes(search, kernel_tree(kernels, root), search->path, NULL);
    AUTO_FREE char *place = search->path[0] == '/' ? must_format("%s%s", root, search->path)
                                                   : must_strdup(root[0] ? root : "this machine");
    log_if_unseen(search, sightings, place);
}

static void offer_cached(void *search, const char *path)
{
    offer(search, path, NULL);
}

static void try_cache(struct search *search)
{
    struct object *object = search->object;
    AUTO_FREE char *root = cache_root();
    if (!root || !missing(search))
        return;
    unsigned sightings = object->sightings;
    cached_files_visit(cached_files_key(&object->identity), offer_cached, search);
    if (object->identity.kind == IDENTITY_CODE_HASH && object->debuglink)
        cached_files_visit(cached_files_debuglink_key(object->debuglink_crc), offer_cached, search);
    log_if_unseen(search, sightings, root);
}

static void try_server(const struct search *search, size_t server, enum debuginfod_file file)
{
    struct object *object = search->object;
    struct debuginfod *debuginfod = search->store->debuginfod;
    AUTO_FREE char *place =
        must_format("%s/buildid/%s/%s", debuginfod_server_url(debuginfod, server),
                    identity_format(&object->identity).text,
                    file == DEBUGINFOD_EXECUTABLE ? "executable" : "debuginfo");
    AUTO_CLOSE int fd = -1;
    AUTO_ERROR struct error *error =
        debuginfod_download(debuginfod, server, file, &object->identity, &fd);
    if (error)
        object_log(object, place, "not reached: %s", error->message);
    else if (fd < 0)
        object_log(object, place, "not found");
    else
        candidate_offer_download(object, place, fd);
}

static void try_servers(const struct search *search)
{
    struct object *object = search->object;
    enum debuginfod_file file =
        search->wanted & CONTENT_CODE ? DEBUGINFOD_EXECUTABLE : DEBUGINFOD_DEBUGINFO;
    if (object->identity.kind != IDENTITY_BUILD_ID || !missing(search) ||
        (object->servers_asked & (1U << file)))
        return;
    object->servers_asked |= 1U << file;
    for (size_t i = 0; missing(search) && debuginfod_server_url(search->store->debuginfod, i); i++)
        try_server(search, i, file);
}

static bool worth_asking_device(const struct search *search)
{
    const struct object *object = search->object;
    if (!search->store->search.fetch || object->device_asked || object->is_supplement ||
        search->is_module || object->path[0] == '[')
        return false;
    if (missing(search) & CONTENT_CODE)
        return true;
    /* A copy in the cache came from a device, which has no better one to give. */
    return (missing(search) & CONTENT_SYMBOLS) && !(object_contents(object) & ANY_NAMES) &&
           !object->code_is_cached;
}

static void try_device(const struct search *search)
{
    struct object *object = search->object;
    const struct object_search *options = &search->store->search;
    if (!worth_asking_device(search))
        return;
    object->device_asked = true;
    AUTO_CLOSE int fd = memfd_create("farstack-fetch", MFD_CLOEXEC);
    AUTO_ERROR struct error *error =
        fd < 0 ? error_errno(errno, "cannot make room for the file")
               : options->fetch(options->fetch_context, &object->identity, object->path, fd);
    if (error)
        object_log(object, PLACE_DEVICE, "not fetched: %s", error->message);
    else
        candidate_offer_download(object, PLACE_DEVICE, fd);
}

static void try_everywhere(struct search *search)
{
    struct object_store *store = search->store;
    struct object *object = search->object;
    if (search->is_kernel && store->search.vmlinux)
        offer(search, store->search.vmlinux, NULL);
    /* The link to a dwz file often names a place on the machine that made it. */
    if (object->is_supplement)
        offer(search, object->path, NULL);
    try_beside_own_files(search);
    try_symbols(search);
    if (store->search.sysroot)
        try_system(search, store->search.sysroot, &store->sysroot_kernels);
    if (store->search.local)
        try_system(search, "", &store->local_kernels);
    if (store->search.own_files_only)
        return;
    bool had_code = object->code;
    try_cache(search);
    object->code_is_cached |= !had_code && object->code;
    try_servers(search);
    try_device(search);
}

bool search_is_module_name(const char *path)
{
    const char *ending = strstr(basename(path), ".ko");
    return ending && (!strcmp(ending, ".ko") || !strcmp(ending, ".ko.xz") ||
                      !strcmp(ending, ".ko.zst") || !strcmp(ending, ".ko.gz"));
}

/* A tree often holds a name twice, say for two architectures; that is no fault if one fits. */
static void warn_of_namesake(const struct search *search)
{
    struct object *object = search->object;
    if (object->namesake_warning && (missing(search) & (CONTENT_CODE | CONTENT_SYMBOLS)))
        object_store_warn(search->store, object->namesake_warning, "%s", object->namesake_warning);
}

void search_for(struct object *object, unsigned wanted)
{
    if (object->awaits_match) {
        object->awaits_match = false;
        by_path_match(object);
    }
    if (!object->identity.kind || !(wanted & ~object->sought & ~object_contents(object)))
        return;
    /* Only the code's own debuglink can vouch for a debug file that has no build ID. */
    if (object->identity.kind == IDENTITY_CODE_HASH && wanted != CONTENT_CODE)
        search_for(object, CONTENT_CODE);

    const char *separator = strstr(object->path, "!/");
    AUTO_FREE char *path = must_strndup(object->path, separator ? (size_t)(separator - object->path)
                                                                : strlen(object->path));
    bool is_kernel = has_prefix(path, "[kernel");
    struct search search = {
        .object = object,
        .store = object->store,
        .wanted = wanted,
        .path = is_kernel ? "vmlinux" : path,
        .member = separator ? separator + 2 : NULL,
        .is_kernel = is_kernel,
        .is_module = search_is_module_name(path),
    };
    const char *debuglink = object->debuglink;
    try_everywhere(&search);
    /* A file from a late place may link to one in an early place. */
    if (object->debuglink != debuglink)
        try_everywhere(&search);
    object->sought |= missing(&search);
    warn_of_namesake(&search);
}
