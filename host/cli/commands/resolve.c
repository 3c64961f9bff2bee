#include "host/base/heap.h"
#include "host/cli/commands/command_table.h"
#include "host/cli/steps/load.h"
#include "host/views/summary/summary.h"

struct settings {
    const char *output;
    bool bundle;
    uint64_t jobs;
};

static const struct option_spec specs[] = {
    {"output", 'o', "FILE", "write a new capture, and leave the input alone", option_string,
     offsetof(struct settings, output)},
    {"bundle", 0, NULL, "embed the programs and libraries that unwinding needs", option_flag,
     offsetof(struct settings, bundle)},
    {"jobs", 0, "N", "use at most N threads (default: one for each processor, up to 8)",
     option_positive, offsetof(struct settings, jobs)},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    struct settings settings = {0};
    AUTO(symbol_options_deinit) struct symbol_options symbols = {0};
    const struct option_binding bindings[] = {{&group, &settings}, {&symbol_group, &symbols}, {0}};
    const char *path;
    TRY(options_parse_file(&resolve_command, bindings, argc, argv, &path));

    struct resolve_options options = resolve_options_of(&symbols);
    options.pipeline.jobs = settings.jobs;
    heap_use_huge_pages();
    AUTO_PROFILE struct profile profile = {0};
    TRY(resolve_rewrite(path, settings.output, &options, settings.bundle, &profile));
    summary_print(&profile, stderr);
    return NULL;
}

const struct command resolve_command = {
    .name = "resolve",
    .summary = "unwind and name a capture again, with better symbols",
    .usage = "[FILE] [OPTION]...",
    .description = "Stores a new profile in FILE (default: " DEFAULT_CAPTURE
                   "). No stack and no name becomes worse\n"
                   "than it was, even if some of the files are no longer at hand. A perf.data\n"
                   "is left alone, and its profile goes into FILE.fstk.\n",
    .examples = "farstack resolve run.fstk --symbols build/ --vmlinux vmlinux\n"
                "farstack resolve run.fstk --bundle -o portable.fstk\n",
    .run = run,
};
