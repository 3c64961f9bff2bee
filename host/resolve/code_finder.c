#include "host/resolve/code_finder.h"

#include <sys/stat.h>

#include "host/capture/capture_source.h"
#include "host/pipeline/bundle.h"

struct visit {
    const char *wanted; /* a path on the device */
    struct object_store *store;
    bool is_remote;
};

static void take_fact(void *context, const struct message *fact)
{
    struct visit *visit = context;
    AUTO_FREE char *path = message_dup_string(fact->root, "path");
    if (fact->type == MESSAGE_REQUEST)
        visit->is_remote = !message_get_bool(fact->root, "local");
    else if (visit->store && !strcmp(path, visit->wanted))
        bundle_add_fact(visit->store, fact);
}

/* Without a store it reads only the request, which is the first block. */
static void visit_capture(const char *path, struct visit *visit)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return;
    AUTO(capture_reader_deinit) struct capture_reader reader;
    AUTO_ERROR struct error *error = capture_reader_open(&reader, path);
    if (error)
        return;
    AUTO(capture_source_deinit) struct capture_source source;
    capture_source_init(&source, &reader);
    while (capture_source_step(&source, &(struct source_sink){{NULL, visit}, take_fact}) &&
           visit->store)
        continue;
}

static enum arch arch_of(const struct profile *profile)
{
    vector_for_each (pair, &profile->recording.device) {
        for (enum arch arch = 0; arch < ARCH_COUNT && !strcmp(pair->key, "arch"); arch++) {
            if (!strcmp(pair->value, arch_name(arch)))
                return arch;
        }
    }
    return ARCH_UNKNOWN;
}

static struct object *match_by_path(struct object_store *store, const struct profile *profile,
                                    uint32_t file)
{
    struct map_hint hint = {0};
    vector_for_each (frame, &profile->frames)
        hint.is_low |= frame->file == file && frame->runtime_address <= UINT32_MAX;
    /* The importer has already decided that some file of this path or name will do. */
    object_store_set_origin(store, (struct recording_origin){arch_of(profile), MACHINE_THIS});
    return object_store_get_by_path(store, profile->files.items[file].path, &hint);
}

struct error *code_finder_open(const struct object_search *search, const char *const *inputs,
                               size_t input_count, const struct profile *profile, uint32_t file,
                               struct object_store **store, struct object **object)
{
    const struct profile_file *wanted = &profile->files.items[file];
    struct object_search places = *search;
    for (size_t i = 0; i < input_count; i++) {
        struct visit visit = {.wanted = wanted->path};
        visit_capture(inputs[i], &visit);
        places.local |= !visit.is_remote;
    }
    TRY(object_store_create(&places, store));
    for (size_t i = 0; i < input_count; i++)
        visit_capture(inputs[i], &(struct visit){.wanted = wanted->path, .store = *store});

    /* A module is called "[name]", and its file name.ko. */
    size_t length = strlen(wanted->path);
    AUTO_FREE char *path = wanted->kind == FILE_MODULE && *wanted->path == '[' && length > 2
                               ? must_format("%.*s.ko", (int)length - 2, wanted->path + 1)
                               : must_strdup(wanted->path);
    *object = NULL;
    if (wanted->identity.kind)
        *object = object_store_get(*store, &wanted->identity, path);
    else if (wanted->kind == FILE_USER && wanted->unverified)
        *object = match_by_path(*store, profile, file);
    return NULL;
}
