/* Seeded values go through each writer and its reader, and must come back as they were. */
#include "host/capture/stream_decoder.h"
#include "shared/perf/kallsyms.h"
#include "shared/stream/stream_encoder.h"
#include "shared/wire/jit_fact.h"
#include "shared/wire/symbols_fact.h"
#include "tests/unit/unit.h"

/* Of every width, and as often near the top as near zero. */
static uint64_t any_number(uint64_t *seed)
{
    uint64_t choice = next_random(seed), value = next_random(seed) >> choice % 64;
    return choice & 64 ? -value : value;
}

struct name {
    char text[200];
};

static struct name any_name(uint64_t *seed)
{
    struct name name = {0};
    memset(name.text, 1 + next_random(seed) % 255, next_random(seed) % sizeof(name.text));
    return name;
}

TEST(a_varint_of_any_width_comes_back_and_no_part_of_one_does)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint64_t value = any_number(&seed);
        AUTO_BUFFER struct buffer bytes = {0};
        buffer_put_varint(&bytes, zigzag_encode(value));
        struct cursor whole = cursor_over(bytes.bytes, bytes.size);
        struct cursor part = cursor_over(bytes.bytes, round % bytes.size);
        assert_int_equal(zigzag_decode(cursor_varint(&whole)), value);
        assert_false(whole.failed || cursor_left(&whole));
        assert_int_equal(cursor_varint(&part), 0);
        assert_true(part.failed);
    }
}

/* These two draw the same numbers, so the seed is the expected value. */
static void put_tree(struct message_writer *writer, const char *key, uint64_t *seed)
{
    uint64_t kind = next_random(seed) % (writer->depth < MESSAGE_MAX_DEPTH ? 5 : 3);
    if (kind == 0) {
        message_put_uint(writer, key, any_number(seed));
    } else if (kind == 1) {
        message_put_string(writer, key, any_name(seed).text);
    } else if (kind == 2) {
        struct name name = any_name(seed);
        message_put_bytes(writer, key, name.text, strlen(name.text));
    } else {
        (kind == 3 ? message_open_array : message_open_map)(writer, key);
        for (char count = next_random(seed) % 5; count; count--)
            put_tree(writer, kind == 3 ? NULL : (char[]){count, 0}, seed);
        message_close(writer);
    }
}

static void check_tree(const msgpack_object *value, unsigned depth, uint64_t *seed)
{
    uint64_t kind = next_random(seed) % (depth < MESSAGE_MAX_DEPTH ? 5 : 3);
    assert_non_null(value);
    if (kind == 0) {
        assert_int_equal(message_get_uint(value, NULL), any_number(seed));
    } else if (kind < 3) {
        struct cursor bytes = message_get_bytes(value, NULL);
        AUTO_FREE char *text = kind == 1
                                   ? message_dup_string(value, NULL)
                                   : must_strndup((const char *)bytes.at, cursor_left(&bytes));
        assert_string_equal(text, any_name(seed).text);
    } else {
        msgpack_object_array array = message_get_array(value, NULL);
        char count = next_random(seed) % 5;
        assert_int_equal(array.size, kind == 3 ? count : 0);
        for (char i = 0; i < count; i++)
            check_tree(kind == 3 ? array.ptr + i : message_get(value, (char[]){count - i, 0}),
                       depth + 1, seed);
    }
}

TEST(a_message_of_any_shape_comes_back)
{
    for (uint64_t round = 0; round < 500; round++) {
        MESSAGE_WRITER(writer, "tree");
        put_tree(&writer, "root", &(uint64_t){round});
        const struct buffer *bytes = message_finish(&writer);
        AUTO_MESSAGE struct message message;
        assert_ok(message_parse(&message, bytes->bytes, bytes->size));
        check_tree(message_get(message.root, "root"), 1, &(uint64_t){round});
    }
}

enum { SYMBOL_COUNT = 6000 };

struct reader {
    uint64_t seed;
    unsigned items, facts;
    void (*read)(struct reader *reader, const struct message *fact);
};

static void read_fact(void *context, struct message_writer *writer)
{
    struct reader *reader = context;
    AUTO_MESSAGE struct message fact;
    assert_ok(message_parse(&fact, writer->buffer.bytes, writer->buffer.size));
    reader->read(reader, &fact);
    reader->facts++;
}

static void check_symbol(struct reader *reader, uint64_t address, const char *name)
{
    assert_int_equal(address, any_number(&reader->seed));
    assert_string_equal(name, any_name(&reader->seed).text);
    reader->items++;
}

static void check_kernel_symbol(void *reader, const struct kallsyms_symbol *symbol)
{
    check_symbol(reader, symbol->address, symbol->name);
    assert_int_equal(symbol->type, (char)symbol->address);
}

static void read_kallsyms(struct reader *reader, const struct message *fact)
{
    AUTO(kallsyms_piece_deinit) struct kallsyms_piece piece = {0};
    assert_true(kallsyms_piece_read(fact, &piece));
    assert_int_equal(piece.index, reader->facts);
    assert_true(kallsyms_piece_visit(&piece, check_kernel_symbol, reader));
}

TEST(kallsyms_in_any_order_come_back_across_pieces)
{
    struct reader reader = {.read = read_kallsyms};
    struct fact_sink sink = {read_fact, &reader};
    AUTO(kallsyms_piece_deinit) struct kallsyms_piece piece = {0};
    for (uint64_t seed = 0, i = 1; i <= SYMBOL_COUNT; i++) {
        uint64_t address = any_number(&seed);
        struct name name = any_name(&seed);
        kallsyms_piece_add(&piece, &(struct kallsyms_symbol){address, address, name.text, NULL});
        if (kallsyms_piece_is_full(&piece) || i == SYMBOL_COUNT)
            kallsyms_piece_emit(&piece, &sink);
    }
    assert_int_equal(reader.items, SYMBOL_COUNT);
    assert_true(reader.facts > 1);
}

static void read_listed(struct reader *reader, const struct message *fact)
{
    AUTO_BUFFER struct buffer bytes = {0};
    assert_true(fact_get_packed(fact, "symbols", &bytes));
    struct cursor symbols = cursor_over(bytes.bytes, bytes.size);
    for (struct listed_symbol symbol; symbols_fact_next(&symbols, &symbol);) {
        check_symbol(reader, symbol.start, symbol.name);
        assert_int_equal(symbol.size, ~symbol.start);
    }
}

TEST(listed_symbols_come_back_across_facts)
{
    struct reader reader = {.read = read_listed};
    struct fact_sink sink = {read_fact, &reader};
    struct symbols_fact list = {.path = "a"};
    for (uint64_t seed = 0, i = 0; i < SYMBOL_COUNT; i++) {
        uint64_t start = any_number(&seed);
        symbols_fact_add(&list, &(struct listed_symbol){start, ~start, any_name(&seed).text},
                         &sink);
    }
    symbols_fact_finish(&list, &sink);
    assert_int_equal(reader.items, SYMBOL_COUNT);
    assert_true(reader.facts > 1);
}

TEST(a_generated_function_comes_back_with_any_numbers)
{
    for (uint64_t seed = 0, round = 0; round < 500; round++) {
        struct name name = any_name(&seed), lines = any_name(&seed);
        struct jit_function sent = {.moved = round & 1, .name = name.text}, got;
        uint64_t *numbers[] = {&sent.address, &sent.size, &sent.came.after, &sent.came.by,
                               &sent.index};
        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
            *numbers[i] = any_number(&seed);
        sent.lines = cursor_over(lines.text, strlen(lines.text));
        AUTO_BUFFER struct buffer bytes = {0};
        jit_function_put(&bytes, &sent);
        struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
        assert_true(jit_function_next(&cursor, &got) && !cursor_left(&cursor));
        assert_memory_equal(&got, &sent, offsetof(struct jit_function, moved) + sizeof(bool));
        assert_string_equal(got.name, sent.name);
        assert_int_equal(cursor_left(&got.lines), strlen(lines.text));
    }
}

static struct event any_event(uint64_t *seed, const char *name)
{
    static const enum event_type types[] = {EVENT_MAP,  EVENT_FORK, EVENT_NAME,      EVENT_EXEC,
                                            EVENT_EXIT, EVENT_LOSS, EVENT_MAPS_RESET};
    uint64_t n[7];
    for (size_t i = 0; i < ARRAY_SIZE(n); i++)
        n[i] = any_number(seed);
    struct event event = {.type = types[n[0] % ARRAY_SIZE(types)], n[1], n[2], n[3]};
    if (event.type == EVENT_MAP) {
        event.map = (struct map_event){n[1] % 3, n[4], n[5], n[6], name, .file = n[2]};
        event.map.identity = identity_make(n[2] % 3, n, n[3] % (IDENTITY_MAX_SIZE + 1));
    } else if (event.type == EVENT_FORK) {
        event.parent.pid = n[4], event.parent.tid = n[5];
    } else if (event.type == EVENT_LOSS) {
        event.loss.kind = n[4] % LOSS_KIND_COUNT, event.loss.count = n[5];
    } else {
        event.name = name;
    }
    return event;
}

static void check_event(void *context, const struct event *got)
{
    struct reader *reader = context;
    struct name name = any_name(&reader->seed);
    struct event sent = any_event(&reader->seed, name.text);
    reader->items++;
    assert_int_equal(got->type, sent.type);
    assert_true(got->pid == sent.pid && got->tid == sent.tid && got->time == sent.time);
    if (sent.type == EVENT_MAP) {
        const struct map_event *a = &got->map, *b = &sent.map;
        assert_true(a->kind == b->kind && a->start == b->start && a->size == b->size);
        assert_true(a->offset == b->offset && a->file == b->file);
        assert_true(identity_equal(&a->identity, &b->identity));
        assert_string_equal(a->path, b->path);
    } else if (sent.type == EVENT_FORK) {
        assert_memory_equal(&got->parent, &sent.parent, sizeof(sent.parent));
    } else if (sent.type == EVENT_LOSS) {
        assert_true(got->loss.kind == sent.loss.kind && got->loss.count == sent.loss.count);
    } else if (sent.type == EVENT_NAME || sent.type == EVENT_EXEC) {
        assert_string_equal(got->name, sent.name);
    }
}

TEST(records_about_tasks_come_back_with_any_numbers)
{
    enum { EVENTS = 2000 };
    AUTO_FREE struct stream_encoder *encoder = must_calloc(1, sizeof(*encoder));
    AUTO_FREE struct stream_decoder *decoder = must_calloc(1, sizeof(*decoder));
    for (uint64_t seed = 0, i = 0; i < EVENTS; i++) {
        struct name name = any_name(&seed);
        struct event event = any_event(&seed, name.text);
        stream_encode_event(encoder, &event);
    }
    struct reader reader = {0};
    assert_ok(stream_decode(decoder, encoder->out.bytes, encoder->out.size,
                            &(struct event_sink){check_event, &reader}));
    assert_int_equal(reader.items, EVENTS);
    stream_encoder_deinit(encoder);
    stream_decoder_deinit(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_varint_of_any_width_comes_back_and_no_part_of_one_does),
        cmocka_unit_test(a_message_of_any_shape_comes_back),
        cmocka_unit_test(kallsyms_in_any_order_come_back_across_pieces),
        cmocka_unit_test(listed_symbols_come_back_across_facts),
        cmocka_unit_test(a_generated_function_comes_back_with_any_numbers),
        cmocka_unit_test(records_about_tasks_come_back_with_any_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
