#include <errno.h>
#include <fcntl.h>

#include "host/cli/commands/command_table.h"
#include "host/cli/steps/load.h"
#include "host/elf/elf_file.h"
#include "host/views/log/address_list.h"

struct settings {
    const char *exe;
    bool json;
    struct symbol_options symbols;
};

static void settings_deinit(struct settings *settings)
{
    symbol_options_deinit(&settings->symbols);
}

static const struct option_spec specs[] = {
    {"exe", 0, "FILE|BUILD_ID", "name bare link-time addresses in this program or library",
     option_string, offsetof(struct settings, exe)},
    {"json", 0, NULL, "print JSON, one object on each line", option_flag,
     offsetof(struct settings, json)},
    {0},
};
static const struct option_group group = {"Options", specs};

/* A file is searched along with the user's other symbols. */
static struct error *identify_exe(struct settings *settings, struct identity *out)
{
    const char *exe = settings->exe;
    *out = identity_parse(IDENTITY_BUILD_ID, exe);
    if (out->kind && access(exe, F_OK))
        return NULL;
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(error_prefix(elf_file_open(exe, &file), "cannot read %s", exe));
    *out = file->build_id.kind ? file->build_id : elf_file_code_hash(file);
    *vector_splice(&settings->symbols.symbols, 0, 0, 1) = exe;
    return NULL;
}

static struct error *name_addresses(struct settings *settings, const struct operands *addresses,
                                    int *status)
{
    struct identity identity;
    TRY(identify_exe(settings, &identity));
    struct object_search search = resolve_options_of(&settings->symbols).search;
    search.local = true;
    AUTO(object_store_destroy_at) struct object_store *store = NULL;
    TRY(object_store_create(&search, &store));
    struct address_list list = {.store = store,
                                .object = object_store_get(store, &identity, settings->exe),
                                .json = settings->json,
                                .hides_inlined = settings->symbols.no_inline,
                                .out = stdout};
    if (!object_is_found(list.object))
        return error_create("cannot find a usable file for %s; add it with --symbols, or name a "
                            "server with --debuginfod",
                            settings->exe);
    if (addresses->count)
        return address_list_answer_words(&list, addresses->items, addresses->count);
    AUTO(line_reader_deinit) struct line_reader reader = {STDIN_FILENO, .name = "standard input"};
    TRY(address_list_answer_lines(&list, &reader));
    *status = list.bad_lines ? STATUS_ERROR : 0;
    return NULL;
}

static struct error *run(int argc, char **argv, int *status)
{
    AUTO(settings_deinit) struct settings settings = {0};
    const struct option_binding bindings[] = {
        {&group, &settings}, {&symbol_group, &settings.symbols}, {0}};
    struct operands operands;
    TRY(options_parse(&symbolize_command, bindings, argc, argv, &operands));
    if (!settings.exe)
        return usage_error(&symbolize_command, "name the file with --exe");
    return name_addresses(&settings, &operands, status);
}

const struct command symbolize_command = {
    .name = "symbolize",
    .summary = "name addresses, with source lines and inlined calls",
    .usage = "--exe FILE|BUILD_ID [ADDRESS]... [OPTION]...",
    .description = "Without an ADDRESS, it reads one from each line of standard input, and answers "
                   "at once.\n",
    .examples = "farstack symbolize --exe build/app 0x1f4c\n",
    .run = run,
};
