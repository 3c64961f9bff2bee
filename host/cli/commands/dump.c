#include "host/views/dump/dump.h"
#include "host/cli/commands/command_table.h"
#include "host/cli/steps/load.h"
#include "host/import/importer.h"

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    /* Accepted as by every command that takes a file, though nothing here is named. */
    AUTO(symbol_options_deinit) struct symbol_options symbols = {0};
    const struct option_binding bindings[] = {{&symbol_group, &symbols}, {0}};
    const char *path;
    TRY(options_parse_file(&dump_command, bindings, argc, argv, &path));

    struct source_sink sink = dump_sink(stdout);
    AUTO(input_deinit) struct input input;
    TRY(input_open(&input, path));
    if (input.kind != INPUT_CAPTURE)
        return import_run(&input, &(struct import_options){.warnings = stderr_warnings}, &sink);
    AUTO(capture_reader_deinit) struct capture_reader reader;
    TRY(capture_reader_share(&reader, input.fd, input.name));
    AUTO(capture_source_deinit) struct capture_source source;
    capture_source_init(&source, &reader);
    capture_source_run(&source, &sink, &stderr_warnings);
    return NULL;
}

const struct command dump_command = {
    .name = "dump",
    .summary = "print all that the device sent, as one JSON object on each line",
    .usage = "[FILE]",
    .description = "Prints the facts in FILE (default: " DEFAULT_CAPTURE
                   "), then its events in order of time.\n",
    .examples = "farstack dump run.fstk | grep '\"type\":\"map\"'\n",
    .run = run,
};
