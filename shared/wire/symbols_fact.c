#include "shared/wire/symbols_fact.h"

enum { MAX_NAME_LENGTH = 1 << 16 };

static void emit(struct symbols_fact *list, const struct fact_sink *sink)
{
    MESSAGE_WRITER(fact, MESSAGE_SYMBOLS);
    message_put_string(&fact, "path", list->path);
    message_put_bool(&fact, "absolute", list->absolute);
    message_put_bool(&fact, "generated", list->generated);
    message_put_uint(&fact, "bias", list->bias);
    message_put_uint(&fact, "service", list->service);
    fact_put_packed(&fact, "symbols", list->symbols.bytes, list->symbols.size);
    fact_emit(sink, &fact);
    list->symbols.size = 0;
}

void symbols_fact_add(struct symbols_fact *list, const struct listed_symbol *symbol,
                      const struct fact_sink *sink)
{
    if (list->symbols.size >= FACT_PIECE_SIZE)
        emit(list, sink);
    buffer_put_varint(&list->symbols, symbol->start);
    buffer_put_varint(&list->symbols, symbol->size);
    buffer_put(&list->symbols, symbol->name, strnlen(symbol->name, MAX_NAME_LENGTH));
    buffer_put_u8(&list->symbols, 0);
}

void symbols_fact_finish(struct symbols_fact *list, const struct fact_sink *sink)
{
    emit(list, sink);
    buffer_deinit(&list->symbols);
}

bool symbols_fact_next(struct cursor *symbols, struct listed_symbol *symbol)
{
    symbol->start = cursor_varint(symbols);
    symbol->size = cursor_varint(symbols);
    symbol->name = cursor_string(symbols);
    return !symbols->failed;
}
