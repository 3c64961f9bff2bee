#include "host/symbolize/go_names.h"

#include "shared/base/affix.h"
#include "shared/base/buffer.h"

enum { MAX_DEPTH = 256 };

const char *go_name(struct string_pool *pool, const char *symbol)
{
    static const char middle_dot[] = "·", abi0[] = ".abi0", internal[] = ".abiinternal";
    const char *end = symbol + strlen(symbol);
    end -= has_suffix(symbol, abi0)       ? strlen(abi0)
           : has_suffix(symbol, internal) ? strlen(internal)
                                          : 0;
    /* The linker writes a plain dot into the symbol table. */
    AUTO_BUFFER struct buffer name = {0};
    while (symbol < end) {
        bool is_dot = has_prefix(symbol, middle_dot);
        buffer_put_u8(&name, is_dot ? '.' : *symbol);
        symbol += is_dot ? strlen(middle_dot) : 1;
    }
    return string_pool_keep(pool, buffer_string(&name));
}

void go_names_find(const struct go_function *function, uint64_t address, bool lines,
                   struct string_pool *pool, struct source_frames *out)
{
    out->frames.count = 0;
    out->start = function->start;
    do {
        struct go_frame frame = lines && out->frames.count < MAX_DEPTH
                                    ? go_function_frame(function, address)
                                    : (struct go_frame){.function = function->name};
        *vector_splice(&out->frames, 0, 0, 1) = (struct source_frame){
            frame.function ? go_name(pool, frame.function) : NULL,
            frame.file ? string_pool_keep(pool, frame.file) : NULL, frame.line};
        address = frame.call_address;
    } while (address);
}
