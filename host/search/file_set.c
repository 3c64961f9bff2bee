#include "host/search/file_set.h"

void file_set_deinit(struct file_set *set)
{
    vector_for_each (held, &set->files) {
        if (!held->is_inner)
            file_pool_give_back(set->scope->pool->files, held->parsed);
    }
    vector_deinit(&set->files);
    vector_deinit(&set->lookups);
    table_deinit(&set->tried);
}

unsigned file_set_contents(const struct file_set *set)
{
    unsigned contents = 0;
    vector_for_each (held, &set->files)
        contents |= held->contents;
    return contents;
}

void file_set_log(struct file_set *set, const char *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *outcome = must_vformat(format, arguments);
    va_end(arguments);
    struct string_pool *strings = &set->scope->strings;
    struct object_lookup line = {string_pool_keep(strings, place),
                                 string_pool_keep(strings, outcome)};
    vector_for_each (lookup, &set->lookups) {
        if (lookup->place == line.place && lookup->outcome == line.outcome)
            return;
    }
    vector_push(&set->lookups, line);
}
