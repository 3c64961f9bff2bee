#include "host/import/simpleperf.h"

enum file_type { TYPE_KERNEL, TYPE_MODULE, TYPE_ELF, TYPE_DEX, TYPE_SYMBOL_MAP };

#define NO_OFFSET UINT64_MAX

void simpleperf_deinit(struct simpleperf *state)
{
    buffer_deinit(&state->chain.addresses);
}

static void place_file(struct recorded_file *file, uint64_t type, uint64_t address, uint64_t offset)
{
    file->text_address = address;
    file->text_offset = offset;
    if (type == TYPE_ELF)
        file->space = offset == NO_OFFSET ? SPACE_MAP_START : SPACE_LINKED;
    else if (type == TYPE_DEX)
        file->space = SPACE_FILE;
    else if (type == TYPE_MODULE && offset != NO_OFFSET && (address || offset))
        file->space = SPACE_IN_MODULE;
    else
        file->space = SPACE_RUNTIME;
}

static void read_packed_file(struct cursor entry, struct recorded_files *files)
{
    struct recorded_file *file = recorded_files_get(files, cursor_string(&entry));
    uint32_t type = cursor_u32(&entry);
    uint64_t address = cursor_u64(&entry);
    for (uint32_t left = cursor_u32(&entry); left && !entry.failed; left--) {
        struct listed_symbol symbol = {.start = cursor_u64(&entry)};
        symbol.size = cursor_u32(&entry);
        symbol.name = cursor_string(&entry);
        recorded_files_add_symbol(files, file, symbol);
    }
    place_file(file, type, address, cursor_left(&entry) ? cursor_u64(&entry) : NO_OFFSET);
}

/* A field of a protocol buffer. */
struct field {
    uint64_t number, value;
    struct cursor bytes;
};

static bool next_field(struct cursor *message, struct field *field)
{
    enum { VARINT, FIXED64, BYTES, FIXED32 = 5 };
    uint64_t tag = cursor_varint(message), kind = tag & 7;
    *field = (struct field){tag >> 3, 0, cursor_over(NULL, 0)};
    if (kind == VARINT)
        field->value = cursor_varint(message);
    else if (kind == BYTES)
        field->bytes = cursor_slice(message, cursor_varint(message));
    else
        cursor_take(message, kind == FIXED64 ? 8 : kind == FIXED32 ? 4 : UINT64_MAX);
    return !message->failed;
}

static struct field find_field(struct cursor message, uint64_t number)
{
    for (struct field field; next_field(&message, &field);) {
        if (field.number == number)
            return field;
    }
    return (struct field){.bytes = cursor_over(NULL, 0)};
}

static char *find_string(struct cursor message, uint64_t number)
{
    struct cursor bytes = find_field(message, number).bytes;
    return must_strndup((const char *)bytes.at, cursor_left(&bytes));
}

/* A FileFeature of simpleperf's record_file.proto. */
static void read_file_message(struct cursor message, struct recorded_files *files)
{
    enum { PATH = 1, TYPE, MIN_ADDRESS, SYMBOL, DEX_FILE, ELF_FILE, MODULE };
    enum { SYMBOL_START = 1, SYMBOL_SIZE, SYMBOL_NAME };
    AUTO_FREE char *path = find_string(message, PATH);
    struct recorded_file *file = recorded_files_get(files, path);
    uint64_t type = find_field(message, TYPE).value;
    struct field place = find_field(message, type == TYPE_ELF ? ELF_FILE : MODULE);
    place_file(file, type, find_field(message, MIN_ADDRESS).value,
               place.number ? find_field(place.bytes, 1).value : NO_OFFSET);
    for (struct field field; next_field(&message, &field);) {
        if (field.number != SYMBOL)
            continue;
        AUTO_FREE char *name = find_string(field.bytes, SYMBOL_NAME);
        recorded_files_add_symbol(
            files, file,
            (struct listed_symbol){find_field(field.bytes, SYMBOL_START).value,
                                   find_field(field.bytes, SYMBOL_SIZE).value, name});
    }
}

void simpleperf_read_files(const struct perf_header *header, struct recorded_files *files)
{
    struct cursor packed = perf_header_feature(header, FEATURE_SIMPLEPERF_FILES);
    while (cursor_left(&packed))
        read_packed_file(cursor_slice(&packed, cursor_u32(&packed)), files);
    struct cursor messages = perf_header_feature(header, FEATURE_SIMPLEPERF_FILES2);
    while (cursor_left(&messages))
        read_file_message(cursor_slice(&messages, cursor_u32(&messages)), files);
}

void simpleperf_add_chain(struct simpleperf *state, struct cursor *body)
{
    cursor_u32(body);
    uint32_t tid = cursor_u32(body);
    cursor_u64(body);
    uint64_t time = cursor_u64(body), length = cursor_u64(body);
    size_t size = (length < CHAIN_MAX_LENGTH ? length : CHAIN_MAX_LENGTH) * sizeof(uint64_t);
    const uint8_t *addresses = cursor_take(body, size);
    /* A sample can have two chains: the one that was unwound, and one that was joined to others. */
    bool same_sample = state->chain.tid == tid && state->chain.time == time;
    if (!addresses || (same_sample && size <= state->chain.addresses.size))
        return;
    state->chain.tid = tid;
    state->chain.time = time;
    state->chain.addresses.size = 0;
    buffer_put(&state->chain.addresses, addresses, size);
}

void simpleperf_complete_sample(const struct simpleperf *state, struct event *sample)
{
    const struct buffer *addresses = &state->chain.addresses;
    uint32_t length = addresses->size / sizeof(uint64_t);
    if (state->chain.tid == sample->tid && state->chain.time == sample->time &&
        length > sample->sample.user.length)
        sample->sample.user = (struct chain){(const void *)addresses->bytes, length};
}
