#include <sys/stat.h>

#include "host/cli/selection.h"
#include "host/views/export.h"
#include "host/views/output_file.h"

struct export_arguments {
    const struct export_format *format;
    const char *output;
    struct export_options options;
};

static struct error *option_format(const char *text, void *field)
{
    return export_format_find(text, field);
}

static struct error *option_weight(const char *text, void *field)
{
    size_t index;
    TRY(parse_choice(text, (const char *const[]){"samples", "period", NULL}, &index));
    *(bool *)field = index == 1;
    return NULL;
}

#define FIELD(name) offsetof(struct export_arguments, name)
static const struct option_spec specs[] = {
    {"format", 'f', "FORMAT", "folded or perf-script", option_format, FIELD(format)},
    {"output", 'o', "OUT", "where to write (default: standard output)", option_string,
     FIELD(output)},
    {"weight", 0, "WHAT", "what a folded line counts: samples (default), or period for events",
     option_weight, FIELD(options.by_period)},
    {"lines", 0, NULL, "give each frame's source file and line", option_flag, FIELD(options.lines)},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *check_arguments(const struct export_arguments *arguments,
                                     const struct operands *files)
{
    if (!arguments->format)
        return usage_error(&export_command, "--format is missing");
    struct stat input, output;
    if (!arguments->output || stat(arguments->output, &output))
        return NULL;
    for (size_t i = 0; i < (files->count ?: 1); i++) {
        if (!stat(files->count ? files->items[i] : DEFAULT_CAPTURE, &input) &&
            input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_create("cannot write %s: it is the input; choose another name",
                                arguments->output);
    }
    return NULL;
}

static uint32_t first_event(const struct profile *profile, const struct profile_filter *filter)
{
    size_t first = 0, count = 0;
    for (size_t i = profile->events.count; i--;) {
        if (filter_passes_event(filter, &profile->events.items[i])) {
            first = i;
            count++;
        }
    }
    if (count > 1)
        warning_emit(&stderr_warnings,
                     "this format holds one event, so only %s is exported; choose with --event",
                     profile->events.items[first].name);
    return first;
}

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    struct export_arguments arguments = {0};
    AUTO(profile_filter_deinit) struct profile_filter filter = {0};
    AUTO(symbol_options_deinit) struct symbol_options symbols = {0};
    const struct option_binding bindings[] = {
        {&group, &arguments}, {&filter_group, &filter}, {&symbol_group, &symbols}, {0}};
    struct operands files;
    TRY(options_parse(&export_command, bindings, argc, argv, &files));
    TRY(check_arguments(&arguments, &files));

    AUTO(selection_deinit) struct sample_selection selection = {0};
    TRY(selection_load(&files, &symbols, &filter, &selection));
    arguments.options.no_inline = symbols.no_inline;
    if (arguments.format->one_event)
        arguments.options.event = first_event(&selection.profile, &filter);

    AUTO(output_file_deinit) struct output_file output = {0};
    TRY(output_file_open(&output, arguments.output));
    TRY(arguments.format->write(&selection.profile, &arguments.options, output.stream));
    return output_file_commit(&output);
}

const struct command export_command = {
    .name = "export",
    .summary = "write a profile in another tool's format",
    .usage = "[FILE]... --format FORMAT [OPTION]...",
    .description = "Writes FILE (default: " DEFAULT_CAPTURE ") for another tool. OUT is replaced "
                   "only once all is written.\nSeveral files are merged.\n",
    .examples = "farstack export --format folded | flamegraph.pl > flame.svg\n"
                "farstack export run.fstk --format perf-script --process server -o run.txt\n",
    .run = run,
};
