#include "host/cli/commands/command_table.h"
#include "host/cli/options/options.h"
#include "host/output/json.h"
#include "host/output/text.h"
#include "host/search/cache_upkeep.h"

enum { DEFAULT_DAYS = 30, MAX_DAYS = 100000, SECONDS_PER_DAY = 24 * 60 * 60 };

#define NOT_GIVEN UINT64_MAX

struct settings {
    bool json;
    uint64_t days, max_size;
};

static struct error *option_days(const char *text, void *field)
{
    return parse_uint(text, 0, MAX_DAYS, field);
}

static const struct option_spec specs[] = {
    {"json", 0, NULL, "list: print JSON", option_flag, offsetof(struct settings, json)},
    {"older-than", 0, "DAYS",
     "prune: remove what has not been used for so long; 0 removes all (default 30, unless "
     "--max-size is given)",
     option_days, offsetof(struct settings, days)},
    {"max-size", 0, "BYTES", "prune: remove the least recently used until the rest fits, as in 2G",
     option_size, offsetof(struct settings, max_size)},
    {0},
};
static const struct option_group group = {"Options", specs};

static struct error *add(char *const *paths, size_t count)
{
    struct cache_additions counts = {0};
    for (size_t i = 0; i < count; i++) {
        size_t before = counts.added + counts.present;
        TRY(cache_add(paths[i], &stderr_warnings, &counts));
        if (counts.added + counts.present == before)
            warning_emit(&stderr_warnings, "%s holds no programs, libraries or debug files",
                         paths[i]);
    }
    printf("Added %zu file%s (%s); %zu already in the cache.\n", counts.added,
           text_plural(counts.added), text_size(counts.added_size).text, counts.present);
    return NULL;
}

static void print_json(const cache_entries *entries)
{
    struct json list = json_open_array(stdout, JSON_INDENTED);
    vector_for_each (entry, entries) {
        struct json item = json_put_object(list, NULL);
        json_put_string(item, "kind", entry->kind);
        json_put_string(item, "key", entry->key);
        json_put_string(item, "name", entry->name);
        json_put_bool(item, "code", entry->has_code);
        json_put_bool(item, "symbols", entry->has_symbols);
        json_put_bool(item, "dwarf", entry->has_dwarf);
        json_put_uint(item, "size", entry->size);
        json_put_uint(item, "last_used", entry->last_used);
    }
    json_close(list);
}

static void print_table(const cache_entries *entries)
{
    uint64_t total = 0;
    if (entries->count)
        printf("%-9s  %-40s  %-18s  %9s  %-10s  %s\n", "KIND", "KEY", "HOLDS", "SIZE", "LAST USED",
               "NAME");
    vector_for_each (entry, entries) {
        char day[16] = "";
        struct tm parts;
        if (localtime_r(&entry->last_used, &parts))
            strftime(day, sizeof(day), "%F", &parts);
        text_print_line(stdout, "%-9s  %-40s  %-4s %-7s %-5s  %9s  %-10s  %s", entry->kind,
                        entry->key, entry->has_code ? "code" : "-",
                        entry->has_symbols ? "symbols" : "-", entry->has_dwarf ? "dwarf" : "-",
                        text_size(entry->size).text, day, entry->name);
        total += entry->size;
    }
    printf("%zu item%s, %s.\n", entries->count, text_plural(entries->count), text_size(total).text);
}

static struct error *list(const struct settings *settings)
{
    AUTO(cache_entries_deinit) cache_entries entries = {0};
    TRY(cache_list(&entries));
    (settings->json ? print_json : print_table)(&entries);
    return NULL;
}

static struct error *prune(const struct settings *settings)
{
    uint64_t days = settings->days != NOT_GIVEN       ? settings->days
                    : settings->max_size == NOT_GIVEN ? DEFAULT_DAYS
                                                      : MAX_DAYS;
    /* To remove everything, also take entries that are dated in the future. */
    time_t cutoff = days ? time(NULL) - (time_t)days * SECONDS_PER_DAY : (time_t)INT64_MAX;
    struct cache_removals counts;
    TRY(cache_prune(cutoff, settings->max_size, &counts));
    printf("Removed %zu item%s (%s); kept %zu (%s).\n", counts.removed, text_plural(counts.removed),
           text_size(counts.removed_size).text, counts.kept, text_size(counts.kept_size).text);
    return NULL;
}

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    const struct command *self = &symbols_command;
    struct settings settings = {.days = NOT_GIVEN, .max_size = NOT_GIVEN};
    struct operands operands;
    TRY(options_parse(self, (struct option_binding[]){{&group, &settings}, {0}}, argc, argv,
                      &operands));
    const char *action = operands.count ? operands.items[0] : "";
    bool adds = !strcmp(action, "add"), lists = !strcmp(action, "list");
    bool prunes = !strcmp(action, "prune");
    if (!adds && !lists && !prunes)
        return usage_error(self, "expected add, list or prune");
    if (settings.json && !lists)
        return usage_error(self, "--json goes with list");
    if ((settings.days != NOT_GIVEN || settings.max_size != NOT_GIVEN) && !prunes)
        return usage_error(self, "--older-than and --max-size go with prune");
    if (adds)
        return operands.count > 1 ? add(operands.items + 1, operands.count - 1)
                                  : usage_error(self, "add needs a folder or a file");
    if (operands.count > 1)
        return usage_error(self, "unexpected argument '%s'", operands.items[1]);
    return lists ? list(&settings) : prune(&settings);
}

const struct command symbols_command = {
    .name = "symbols",
    .summary = "add a build's files to the symbol cache, list it, or prune it",
    .usage = "add (DIR | FILE)... | list [--json] | prune [OPTION]...",
    .description =
        "The cache, $XDG_CACHE_HOME/farstack or ~/.cache/farstack, holds files by their\n"
        "identity. What is added there names later recordings without --symbols, even\n"
        "after the build has been cleaned or rebuilt.\n",
    .examples = "farstack symbols add build/ out/target/product/board/symbols/\n"
                "farstack symbols list\n"
                "farstack symbols prune --older-than 14 --max-size 2G\n",
    .run = run,
};
