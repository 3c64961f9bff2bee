#include "host/pipeline/listed_names.h"

enum { MAX_SYMBOLS = 1 << 22 };

void listed_names_deinit(struct listed_names *names)
{
    table_for_each (entry, &names->by_path) {
        struct name_list *list = table_entry_pointer(entry);
        vector_deinit(&list->symbols);
        span_map_deinit(&list->spans);
        free(list);
    }
    table_deinit(&names->by_path);
    string_pool_deinit(&names->strings);
}

struct name_list *listed_names_of(struct listed_names *names, const char *path)
{
    return names->by_path.count
               ? table_get_pointer(&names->by_path, string_pool_intern(&names->strings, path))
               : NULL;
}

void listed_names_add_fact(struct listed_names *names, const struct message *fact)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (fact->type != MESSAGE_SYMBOLS || !fact_get_packed(fact, "symbols", &bytes))
        return;
    AUTO_FREE char *path = message_dup_string(fact->root, "path");
    struct name_list *list = listed_names_of(names, path);
    if (!list) {
        list = must_malloc(sizeof(*list));
        *list = (struct name_list){.path = string_pool_keep(&names->strings, path),
                                   .absolute = message_get_bool(fact->root, "absolute"),
                                   .generated = message_get_bool(fact->root, "generated"),
                                   .bias = message_get_uint(fact->root, "bias"),
                                   .service = message_get_uint(fact->root, "service")};
        table_put_pointer(&names->by_path, string_pool_intern(&names->strings, path), list);
    }
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    for (struct listed_symbol symbol;
         list->symbols.count < MAX_SYMBOLS && symbols_fact_next(&cursor, &symbol);) {
        symbol.name = string_pool_keep(&names->strings, symbol.name);
        vector_push(&list->symbols, symbol);
    }
}

/* Symbols come in order of address, so of two that overlap the inner one wins. */
const struct listed_symbol *name_list_find(struct name_list *list, uint64_t address)
{
    if (!list)
        return NULL;
    if (list->indexed < list->symbols.count) {
        for (; list->indexed < list->symbols.count; list->indexed++) {
            const struct listed_symbol *symbol = &list->symbols.items[list->indexed];
            span_map_add(&list->spans, symbol->start, symbol->start + symbol->size, list->indexed);
        }
        span_map_flatten(&list->spans);
    }
    const struct span *span = span_map_find(&list->spans, address);
    return span ? &list->symbols.items[span->value] : NULL;
}

struct name_list *listed_names_of_service(struct listed_names *names, uint32_t pid,
                                          uint64_t address)
{
    table_for_each (entry, &names->by_path) {
        struct name_list *list = table_entry_pointer(entry);
        if (list->service == pid && name_list_find(list, address))
            return list;
    }
    return NULL;
}
