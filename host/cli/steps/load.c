#include "host/cli/steps/load.h"

#include <signal.h>

#include "host/base/heap.h"
#include "host/search/debuginfod.h"

struct resolve_options resolve_options_of(const struct symbol_options *options)
{
    debuginfod_configure(options->debuginfod);
    return (struct resolve_options){
        .search = {.symbols = options->symbols.items,
                   .symbol_count = options->symbols.count,
                   .sysroot = options->sysroot,
                   .vmlinux = options->vmlinux,
                   .proguard_mapping = options->proguard_mapping,
                   .warnings = stderr_warnings},
        .pipeline = {.kallsyms = options->kallsyms,
                     .no_inline = options->no_inline,
                     .join = options->join && !options->no_join,
                     .libunwind = options->unwinder && !strcmp(options->unwinder, "libunwind"),
                     .warnings = stderr_warnings},
    };
}

static void do_nothing(int number __attribute__((unused)))
{
}

void outlast_feeder(void)
{
    sigaction(SIGINT,
              &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART},
              NULL);
}

static void prepare_to_read(const char *path)
{
    if (!strcmp(path, "-"))
        outlast_feeder();
    heap_use_huge_pages();
}

struct error *load_profile(const char *path, const struct symbol_options *options,
                           struct profile *out)
{
    struct resolve_options resolving = resolve_options_of(options);
    prepare_to_read(path);
    return resolve_load(path, &resolving, symbol_options_need_resolving(options), out);
}

struct error *load_selection(const struct operands *files, const struct symbol_options *options,
                             const struct profile_filter *filter, struct sample_selection *out)
{
    static const char *const usual[] = {DEFAULT_CAPTURE};
    const char *const *paths = files->count ? (const char *const *)files->items : usual;
    size_t count = files->count ?: 1;
    struct resolve_options resolving = resolve_options_of(options);
    for (size_t i = 0; i < count; i++)
        prepare_to_read(paths[i]);
    return sample_selection_load(paths, count, &resolving, symbol_options_need_resolving(options),
                                 filter, out);
}
