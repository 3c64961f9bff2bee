#include "host/cli/load.h"

struct resolve_options resolve_options_of(const struct symbol_options *options)
{
    return (struct resolve_options){
        .search = {.symbols = options->symbols.items,
                   .symbol_count = options->symbols.count,
                   .sysroot = options->sysroot,
                   .vmlinux = options->vmlinux,
                   .debuginfod = options->debuginfod,
                   .warnings = stderr_warnings},
        .pipeline = {.kallsyms = options->kallsyms,
                     .no_inline = options->no_inline,
                     .no_join = options->no_join,
                     .libunwind = options->unwinder && !strcmp(options->unwinder, "libunwind"),
                     .warnings = stderr_warnings},
    };
}

struct error *load_profile(const char *path, const struct symbol_options *options,
                           struct profile *out)
{
    struct resolve_options resolving = resolve_options_of(options);
    return resolve_load(path, &resolving, symbol_options_need_resolving(options), out);
}
