#include "agent/serve/file_by_path.h"

#include "agent/tasks/file_finder.h"
#include "shared/binary/elf_probe.h"
#include "shared/binary/zip.h"
#include "shared/model/system_folders.h"

/* A core file is ELF too, and holds a process's memory. */
static bool is_wanted(const struct file_span *span, struct identity *identity)
{
    struct elf_reader reader;
    if (!elf_reader_over_span(&reader, span) ||
        (reader.header.e_type != ET_EXEC && reader.header.e_type != ET_DYN))
        return false;
    struct identity found = elf_probe_build_id(span), label = identity_label(identity);
    if (!found.kind && label.kind != IDENTITY_BUILD_ID)
        found = elf_probe_hash_code(&reader);
    if (!label.kind)
        *identity = found;
    return found.kind && (!label.kind || identity_equal(&found, &label));
}

/* Android names a member by its base name, or not at all. */
static bool find_member(const char *name, struct identity *identity, struct file_span *span)
{
    AUTO(zip_deinit) struct zip zip;
    struct zip_member member;
    for (bool is_zip = zip_init(&zip, span); is_zip && zip_next(&zip, &member);) {
        bool has_name =
            name && (!strcmp(member.name, name) || !strcmp(basename(member.name), name));
        if ((has_name || identity->kind == IDENTITY_BUILD_ID) &&
            is_wanted(&member.contents, identity)) {
            *span = member.contents;
            return true;
        }
    }
    return false;
}

static bool try_path(const char *path, struct identity *identity, struct file_span *span)
{
    const char *separator = strstr(path, "!/");
    AUTO_FREE char *outer = must_strndup(path, separator ? (size_t)(separator - path) : SIZE_MAX);
    struct stat status;
    *span = (struct file_span){.fd = file_finder_open_path(outer, &status)};
    if (span->fd < 0)
        return false;
    span->size = status.st_size;
    if (is_wanted(span, identity) || find_member(separator ? separator + 2 : NULL, identity, span))
        return true;
    close_at(&span->fd);
    return false;
}

struct error *file_by_path_open(const char *path, struct identity *identity, struct file_span *span)
{
    bool is_found = *path == '/' && try_path(path, identity, span);
    /* "./app" was relative to a folder that the log does not give. */
    for (size_t i = 0; !is_found && !strchr(path, '/') && i < ARRAY_SIZE(system_folders); i++) {
        AUTO_FREE char *guess = must_format("%s/%s", system_folders[i], path);
        is_found = try_path(guess, identity, span);
    }
    return is_found ? NULL : error_create("the agent can read no such program or library there");
}
