/* Folded stacks, the input of flame graph tools: "process/thread;root;...;leaf COUNT". */
#include <inttypes.h>

#include "host/views/export.h"
#include "host/views/tally.h"
#include "host/views/text.h"

struct folded_line {
    const char *text;
    uint64_t count;
};

struct folder {
    struct sites sites;
    char **labels; /* of each site, with its leading semicolon; made when first needed */
    struct string_pool texts;
    VECTOR(struct folded_line) lines; /* by the number of their text, less one */
};

static void append_name(struct buffer *out, const char *name)
{
    size_t start = out->size;
    text_append_safe(out, *name ? name : "[unknown]");
    for (size_t i = start; i < out->size; i++) {
        if (out->bytes[i] == ';')
            out->bytes[i] = ':';
    }
}

static char *make_label(const struct sites *sites, const struct site *site)
{
    struct buffer label = {0};
    buffer_put_u8(&label, ';');
    append_name(&label, site->function);
    if (*site->source && site->line) {
        buffer_printf(&label, " (");
        append_name(&label, site->source);
        buffer_printf(&label, ":%u)", site->line);
    }
    const struct profile_file *file = site_file(sites, site);
    if (site->inlined)
        buffer_printf(&label, "_[i]");
    else if (profile_file_is_kernel(file))
        buffer_printf(&label, "_[k]");
    else if (file->kind == FILE_JIT)
        buffer_printf(&label, "_[j]");
    return buffer_string(&label);
}

static void append_path(struct folder *folder, const site_path *path, struct buffer *text)
{
    for (size_t i = path->count; i--;) {
        char **label = &folder->labels[path->items[i]];
        if (!*label)
            *label = make_label(&folder->sites, &folder->sites.all.items[path->items[i]]);
        buffer_put(text, *label, strlen(*label));
    }
}

/* Stacks that differ only in what a line does not show, such as addresses and tids, merge here. */
static void fold(struct folder *folder, const struct export_options *options)
{
    const struct profile *profile = folder->sites.profile;
    AUTO_FREE uint32_t *groups = must_calloc(profile->threads.count + 1, sizeof(*groups));
    for (size_t i = 0; i < profile->threads.count; i++)
        groups[i] = i;
    AUTO_VECTOR stack_sums sums =
        tally_stacks(profile, &(struct selection){options->event, groups});
    AUTO_VECTOR site_path path = {0};
    AUTO_BUFFER struct buffer text = {0};
    vector_for_each (sum, &sums) {
        text.size = 0;
        append_name(&text, profile->threads.items[sum->group].process);
        buffer_put_u8(&text, '/');
        append_name(&text, profile->threads.items[sum->group].name);
        sites_of_stack(&folder->sites, sum->stack, sum->mark, &path);
        append_path(folder, &path, &text);
        uint32_t number = string_pool_intern(&folder->texts, buffer_string(&text));
        if (number > folder->lines.count)
            vector_push(&folder->lines,
                        (struct folded_line){string_pool_get(&folder->texts, number), 0});
        folder->lines.items[number - 1].count +=
            options->by_period ? sum->amount.weight : sum->amount.samples;
    }
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct folded_line *)a)->text, ((const struct folded_line *)b)->text);
}

struct error *export_folded(const struct profile *profile, const struct export_options *options,
                            FILE *out)
{
    struct folder folder = {0};
    sites_init(&folder.sites, profile,
               GRAIN_FUNCTION | (options->lines ? GRAIN_LINE : 0) |
                   (options->no_inline ? 0 : GRAIN_INLINED));
    folder.labels = must_calloc(folder.sites.all.count, sizeof(*folder.labels));
    fold(&folder, options);
    vector_sort(&folder.lines, compare_lines);
    vector_for_each (line, &folder.lines)
        fprintf(out, "%s %" PRIu64 "\n", line->text, line->count);

    for (size_t i = 0; i < folder.sites.all.count; i++)
        free(folder.labels[i]);
    free(folder.labels);
    vector_deinit(&folder.lines);
    string_pool_deinit(&folder.texts);
    sites_deinit(&folder.sites);
    return NULL;
}
