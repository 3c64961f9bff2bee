#include "host/logs/log_file.h"

#include <xxhash.h>

void log_files_deinit(struct log_files *files)
{
    vector_for_each (file, &files->all) {
        free((*file)->path);
        free((*file)->contradiction);
        free(*file);
    }
    vector_deinit(&files->all);
    table_deinit(&files->by_key);
}

struct log_file *log_files_get(struct log_files *files, const char *path,
                               const struct identity *build_id, const char *context, bool *is_new)
{
    uint64_t key = XXH3_64bits(build_id->bytes, build_id->size);
    key = XXH3_64bits_withSeed(context, strlen(context), key);
    key = XXH3_64bits_withSeed(path, strlen(path), key);
    struct log_file *file = table_get_pointer(&files->by_key, key);
    *is_new = !file;
    if (file)
        return file;
    file = must_malloc(sizeof(*file));
    *file = (struct log_file){.path = must_strdup(path), .build_id = *build_id};
    table_put_pointer(&files->by_key, key, file);
    vector_push(&files->all, file);
    return file;
}

void log_file_set_object(struct log_file *file, struct object *object)
{
    file->object = object_is_found(object) ? object : NULL;
}

void log_file_contradict(struct log_file *file, const char *format, ...)
{
    if (file->build_id.kind || file->contradiction)
        return;
    va_list arguments;
    va_start(arguments, format);
    file->contradiction = must_vformat(format, arguments);
    va_end(arguments);
}

bool log_file_weigh(struct log_file *file, enum call_evidence evidence)
{
    if (file->build_id.kind)
        return true;
    file->calls_found += evidence == CALL_FOUND;
    file->calls_absent += evidence == CALL_ABSENT;
    return evidence != CALL_ABSENT;
}

const char *log_file_objection(const struct log_file *file)
{
    /* A walk by frame pointers can end in a false frame, so one miss among many proves nothing. */
    return file->contradiction
               ?: 2 * file->calls_absent > file->calls_found
                  ? "it has no calls where the log has return addresses"
                  : NULL;
}

void placed_frame_set(struct placed_frame *frame, uint64_t address, enum address_role role)
{
    struct object *object = frame->file->object;
    frame->is_placed = true;
    frame->address = address;
    if (role == ADDRESS_UNKNOWN)
        frame->is_in_doubt = call_before(object, address) != CALL_ABSENT;
    else if (role == ADDRESS_RETURN || role == ADDRESS_LINK)
        frame->address--;
}
