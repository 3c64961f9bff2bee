#include "host/import/hiperf.h"

#include "shared/model/openharmony.h"

enum { ADDRESS_BITS = 40, INDEX_BITS = 23, INDEX_MASK = (1 << INDEX_BITS) - 1 };

void hiperf_deinit(struct hiperf *state)
{
    table_deinit(&state->nodes);
    buffer_deinit(&state->chain);
}

static void read_file(struct cursor *cursor, struct recorded_files *files)
{
    struct recorded_file *file = recorded_files_get(files, perf_header_string(cursor));
    cursor_u32(cursor); /* the type, whose numbering differs between versions */
    file->text_address = cursor_u64(cursor);
    file->text_offset = cursor_u64(cursor);
    file->identity = identity_parse(IDENTITY_BUILD_ID, perf_header_string(cursor));
    bool is_script = openharmony_is_arkts(file->path);
    file->space = is_script || file->text_address == UINT64_MAX ? SPACE_RUNTIME : SPACE_LINKED;
    file->open_ended = file->space == SPACE_RUNTIME && !is_script;
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        struct listed_symbol symbol = {.start = cursor_u64(cursor)};
        symbol.size = cursor_u32(cursor);
        symbol.name = perf_header_string(cursor);
        /*
         * A script's symbol is one sampled address. As a return address it is looked up less one.
         */
        if (is_script && !symbol.size)
            symbol = (struct listed_symbol){symbol.start - 1, 2, symbol.name};
        recorded_files_add_symbol(files, file, symbol);
    }
}

static uint64_t node_key(uint32_t pid, uint32_t index)
{
    return (uint64_t)pid << 32 | index;
}

static void read_stack_table(struct hiperf *state, struct cursor *cursor)
{
    uint32_t pid = cursor_u32(cursor);
    cursor_u32(cursor);
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        uint32_t index = cursor_u32(cursor);
        uint64_t node = cursor_u64(cursor);
        if (node)
            table_put(&state->nodes, node_key(pid, index), node);
    }
}

void hiperf_read_features(struct hiperf *state, const struct perf_header *header,
                          struct recorded_files *files)
{
    struct cursor symbols = perf_header_feature(header, FEATURE_HIPERF_SYMBOLS);
    for (uint32_t left = cursor_u32(&symbols); left && !symbols.failed; left--)
        read_file(&symbols, files);
    struct cursor stacks = perf_header_feature(header, FEATURE_HIPERF_STACKS);
    for (uint32_t left = cursor_u32(&stacks); left && !stacks.failed; left--)
        read_stack_table(state, &stacks);
}

void hiperf_complete_sample(struct hiperf *state, struct perf_record *sample)
{
    const uint64_t address_mask = (UINT64_C(1) << ADDRESS_BITS) - 1;
    if (!state->nodes.count || cursor_left(&sample->rest) != sizeof(uint64_t))
        return;
    uint64_t reference = cursor_u64(&sample->rest), depth = reference >> INDEX_BITS;
    uint32_t index = reference & INDEX_MASK;
    state->chain.size = 0;
    for (uint64_t i = 0; index && i < depth && i < CHAIN_MAX_LENGTH; i++) {
        uint64_t node = table_get(&state->nodes, node_key(sample->event.pid, index));
        buffer_put_u64(&state->chain, node >> 63 ? node | ~address_mask : node & address_mask);
        index = node >> ADDRESS_BITS & INDEX_MASK;
    }
    if (state->chain.size)
        perf_record_set_chain(sample, cursor_over(state->chain.bytes, state->chain.size));
}
