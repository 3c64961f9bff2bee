/*
 * name-addresses [--no-lines] FILE [SYMBOLS]...
 *
 * Names the hexadecimal link-time addresses on standard input. Each gets one line of fields between
 * tabs: the function's start, then the name, file and line of each frame, the real function first.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/objects/object_store.h"
#include "host/symbolize/symbolizer.h"
#include "shared/elf_probe.h"

static struct identity identify(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return (struct identity){0};
    const struct file_span file = {fd, 0, status.st_size};
    struct identity identity = elf_probe_build_id(&file);
    return identity.kind != IDENTITY_NONE ? identity : elf_probe_code_hash(&file);
}

static void print_warning(void *context, const char *message)
{
    fprintf(context, "%s\n", message);
}

static void name_addresses(struct object *object, bool lines)
{
    struct symbolizer *symbolizer = symbolizer_create(lines);
    struct source_frames names = {0};
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        symbolizer_name(symbolizer, object, strtoull(line, NULL, 16), &names);
        printf("%" PRIx64, names.start);
        vector_for_each (frame, &names.frames)
            printf("\t%s\t%s\t%" PRIu32, frame->function ? frame->function : "",
                   frame->file ? frame->file : "", frame->line);
        putchar('\n');
    }
    vector_deinit(&names.frames);
    symbolizer_destroy(symbolizer);
}

int main(int argc, char **argv)
{
    bool lines = argc < 2 || strcmp(argv[1], "--no-lines") != 0;
    int first = lines ? 1 : 2;
    if (first >= argc) {
        fputs("usage: name-addresses [--no-lines] FILE [SYMBOLS]... < ADDRESSES\n", stderr);
        return 2;
    }
    const struct object_search search = {
        .symbols = (const char *const *)argv + first,
        .symbol_count = argc - first,
        .debuginfod = "",
        .warnings = {print_warning, stderr},
    };
    struct object_store *store;
    AUTO_ERROR struct error *error = object_store_create(&search, &store);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 2;
    }
    const struct identity identity = identify(argv[first]);
    name_addresses(object_store_get(store, &identity, argv[first]), lines);
    object_store_destroy(store);
    return 0;
}
