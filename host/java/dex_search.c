#include "host/java/dex_search.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "host/elf/decompress.h"
#include "host/search/by_path.h"
#include "host/search/cache.h"
#include "host/search/cache_upkeep.h"
#include "host/search/cached_files.h"
#include "host/search/candidate.h"
#include "shared/base/affix.h"
#include "shared/binary/dex_probe.h"
#include "shared/binary/zip.h"

#define CACHE_KIND "dex"

void dex_search_deinit(struct dex_search *search)
{
    table_deinit(&search->listed);
}

static bool read_span(const struct file_span *span, struct buffer *out)
{
    out->size = 0;
    if (span->size && span->size <= DEX_MAX_SIZE &&
        file_span_read(span, 0, buffer_reserve(out, span->size), span->size))
        out->size = span->size;
    return out->size;
}

static bool read_member(const struct zip_member *member, struct buffer *out)
{
    size_t size = member->inflated_size;
    if (!size)
        return read_span(&member->contents, out);
    AUTO_BUFFER struct buffer packed = {0};
    out->size = 0;
    if (size > DEX_MAX_SIZE || size > decompress_limit(member->contents.size) ||
        !read_span(&member->contents, &packed))
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (inflater && !libdeflate_deflate_decompress(inflater, packed.bytes, packed.size,
                                                   buffer_reserve(out, size), size, NULL))
        out->size = size;
    libdeflate_free_decompressor(inflater);
    return out->size;
}

/* It returns true to end the visit, and `bytes` then stay as they are. */
typedef bool dex_visitor(void *context, const char *member, const struct buffer *bytes);

/* Visits each dex file of an archive, or else the file itself with a NULL `member`. */
static bool visit_file(const char *path, bool whole, dex_visitor *visit, void *context,
                       struct buffer *bytes)
{
    struct file_span span = {.fd = -1};
    AUTO_ERROR struct error *error = elf_file_open_span(path, &span);
    AUTO_CLOSE int fd __attribute__((unused)) = span.fd;
    if (error)
        return false;
    if (whole || dex_probe_identify_span(&span).kind)
        return read_span(&span, bytes) && visit(context, NULL, bytes);
    AUTO(zip_deinit) struct zip zip;
    bool is_zip = zip_init(&zip, &span);
    zip.with_deflated = true;
    for (struct zip_member member; is_zip && zip_next(&zip, &member);) {
        if (has_suffix(member.name, ".dex") && read_member(&member, bytes) &&
            visit(context, member.name, bytes))
            return true;
    }
    return false;
}

static bool has_identity(void *identity, const char *member, const struct buffer *bytes)
{
    (void)member;
    struct identity found = dex_probe_identify(bytes->bytes, bytes->size);
    return identity_equal(&found, identity);
}

static bool has_name(void *wanted, const char *member, const struct buffer *bytes)
{
    (void)bytes;
    return !member || !strcmp(member, wanted);
}

static uint64_t key_of(const struct identity *identity)
{
    return XXH3_64bits(identity, sizeof(*identity));
}

struct listing {
    struct dex_search *search;
    const char *path;
};

static bool note_place(void *context, const char *member, const struct buffer *bytes)
{
    (void)member;
    const struct listing *listing = context;
    struct identity identity = dex_probe_identify(bytes->bytes, bytes->size);
    table_put_pointer(&listing->search->listed, key_of(&identity), listing->path);
    return false;
}

/* A build calls its APK by another name than the phone does. */
static const char *find_listed(struct dex_search *search, const struct file_set *wanted)
{
    AUTO_BUFFER struct buffer bytes = {0};
    for (size_t i = 0; !search->has_listed && i < wanted->scope->search.symbol_count; i++) {
        struct file_tree *tree = search_scope_tree(wanted->scope, i);
        file_tree_walk(tree);
        vector_for_each (file, &tree->files) {
            if (dex_probe_is_likely(file->path))
                visit_file(file->path, false, note_place, &(struct listing){search, file->path},
                           &bytes);
        }
    }
    search->has_listed = true;
    return table_get_pointer(&search->listed, key_of(&wanted->identity));
}

static bool try_file(struct file_set *wanted, const char *path, struct buffer *out)
{
    bool found = path && visit_file(path, false, has_identity, &wanted->identity, out);
    if (path && !access(path, F_OK))
        file_set_log(wanted, path, found ? "used for names" : "refused: it has other bytecode");
    return found;
}

/* A device can send anything under any identity, so its files serve only itself. */
static bool try_device(struct file_set *wanted, struct buffer *out)
{
    const struct object_search *search = &wanted->scope->search;
    AUTO_FREE char *key = must_format("%s-%s", identity_format(&wanted->identity).text,
                                      cached_source_of_device(search->device ?: "").text);
    out->size = 0;
    if (!search->own_files_only && cache_read_blob(CACHE_KIND, key, DEX_MAX_SIZE, out) &&
        has_identity(&wanted->identity, NULL, out)) {
        file_set_log(wanted, "the cache", "used for names");
        return true;
    }
    if (!search->fetch)
        return false;
    AUTO_CLOSE int fd = memfd_create("dex", MFD_CLOEXEC);
    AUTO_ERROR struct error *error =
        search->fetch(search->fetch_context, &wanted->identity, wanted->path, fd);
    if (!error && !(read_span(&(struct file_span){fd, 0, lseek(fd, 0, SEEK_END)}, out) &&
                    has_identity(&wanted->identity, NULL, out)))
        error = error_create("it has changed since it was mapped");
    if (error) {
        file_set_log(wanted, PLACE_DEVICE, "not fetched: %s", error->message);
        return false;
    }
    file_set_log(wanted, PLACE_DEVICE, "used for names");
    error = cache_write_blob(CACHE_KIND, key, out->bytes, out->size) ?: cache_enforce_quota();
    if (error)
        search_scope_warn(wanted->scope, "the cache", "%s", error->message);
    return true;
}

static bool find_by_identity(struct dex_search *search, struct file_set *wanted,
                             const char *outer_path, struct buffer *out)
{
    AUTO(string_list_deinit) string_list places = {0};
    by_path_list(wanted->scope, outer_path, 0, &places);
    if (wanted->scope->search.local && *outer_path == '/')
        vector_push(&places, must_strdup(outer_path));
    vector_for_each (place, &places) {
        if (try_file(wanted, *place, out))
            return true;
    }
    return try_file(wanted, find_listed(search, wanted), out) || try_device(wanted, out);
}

/* Every app is a base.apk, so a name alone counts only if one file has it. */
static bool find_by_path(struct file_set *wanted, const char *outer_path, const char *member,
                         struct buffer *out)
{
    AUTO(string_list_deinit) string_list places = {0};
    by_path_list(wanted->scope, outer_path, wanted->hint.inode, &places);
    if (!places.count) {
        by_path_list_namesakes(wanted->scope, outer_path, &places);
        if (places.count > 1) {
            file_set_log(wanted, places.items[0], "refused: %s has that name too", places.items[1]);
            return false;
        }
    }
    wanted->unverified =
        places.count && visit_file(places.items[0], !member, has_name, (void *)member, out);
    if (wanted->unverified)
        file_set_log(wanted, places.items[0], "used for names, unverified");
    return wanted->unverified;
}

bool dex_search_find(struct dex_search *search, struct file_set *wanted, struct buffer *out)
{
    const char *separator = strstr(wanted->path, "!/");
    AUTO_FREE char *outer_path = separator ? must_strndup(wanted->path, separator - wanted->path)
                                           : must_strdup(wanted->path);
    bool found = wanted->identity.kind
                     ? find_by_identity(search, wanted, outer_path, out)
                     : find_by_path(wanted, outer_path, separator ? separator + 2 : NULL, out);
    if (!found)
        buffer_deinit(out);
    if (!wanted->lookups.count)
        file_set_log(wanted, wanted->path, "not found");
    return found;
}
