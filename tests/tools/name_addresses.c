/*
 * name-addresses [--no-lines] FILE [SYMBOLS]...
 *
 * Names the hexadecimal link-time addresses on standard input. Each gets one line of fields between
 * tabs: the function's start, then the name, file and line of each frame, the real function first.
 */
#include <inttypes.h>
#include <stdio.h>

#include "host/elf/elf_file.h"
#include "host/objects/object_store.h"
#include "host/symbolize/symbolizer.h"

static struct error *identify(const char *path, struct identity *out)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(error_prefix(elf_file_open(path, &file), "cannot read %s", path));
    *out = file->build_id.kind != IDENTITY_NONE ? file->build_id : elf_file_code_hash(file);
    return NULL;
}

static void print_warning(void *context, const char *message)
{
    fprintf(context, "%s\n", message);
}

/* A damaged file's strings must not break the lines. */
static void print_field(const char *text)
{
    putchar('\t');
    for (; text && *text; text++)
        putchar((unsigned char)*text < ' ' ? '?' : *text);
}

static void name_addresses(struct object *object, bool lines)
{
    struct symbolizer *symbolizer = symbolizer_create(lines);
    struct source_frames names = {0};
    for (char line[64]; fgets(line, sizeof(line), stdin);) {
        symbolizer_name(symbolizer, object, strtoull(line, NULL, 16), &names);
        printf("%" PRIx64, names.start);
        vector_for_each (frame, &names.frames) {
            print_field(frame->function);
            print_field(frame->file);
            printf("\t%" PRIu32, frame->line);
        }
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
        .warnings = {print_warning, stderr},
    };
    struct object_store *store = NULL;
    struct identity identity;
    AUTO_ERROR struct error *error = identify(argv[first], &identity);
    if (!error)
        error = object_store_create(&search, &store);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        return 2;
    }
    name_addresses(object_store_get(store, &identity, argv[first]), lines);
    object_store_destroy(store);
    return 0;
}
