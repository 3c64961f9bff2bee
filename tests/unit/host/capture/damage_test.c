/* A small capture, cut and altered at each of its bytes. */
#include <fcntl.h>
#include <stdio.h>

#include "host/capture/capture_source.h"
#include "host/capture/capture_writer.h"
#include "shared/base/file.h"
#include "shared/stream/stream_encoder.h"
#include "tests/unit/unit.h"

enum { SEGMENTS = 3, CHUNKS = 3, SAMPLES = 2, ALL_SAMPLES = SEGMENTS * CHUNKS * SAMPLES };

/* Samples and facts are numbered, and a set of them is a mask. */
struct contents {
    uint64_t samples, facts;
};

struct block {
    uint64_t start, end;
    struct contents holds;
    struct contents needed_by; /* itself, and the rest of its segment */
};

struct specimen {
    char path[32];
    struct capture_writer writer;
    VECTOR(struct block) blocks;
    struct contents all;
    struct buffer bytes;
    struct capture_source source;
};

struct reading {
    struct contents found;
    uint64_t lost;
    unsigned warnings, notices;
};

static void add_block(struct specimen *specimen, enum block_kind kind,
                      struct message_writer *message, struct block block)
{
    const struct buffer *bytes = message_finish(message);
    block.start = specimen->writer.size;
    assert_ok(capture_writer_add(&specimen->writer, kind, bytes->bytes, bytes->size));
    block.end = specimen->writer.size;
    vector_push(&specimen->blocks, block);
    specimen->all.samples |= block.holds.samples;
    specimen->all.facts |= block.holds.facts;
}

static void add_fact(struct specimen *specimen, const char *type)
{
    MESSAGE_WRITER(fact, type);
    message_put_uint(&fact, "number", specimen->blocks.count);
    message_put_uint(&fact, "samples", ALL_SAMPLES);
    struct contents own = {.facts = UINT64_C(1) << specimen->blocks.count};
    add_block(specimen, BLOCK_FACT, &fact, (struct block){.holds = own, .needed_by = own});
}

static uint64_t samples_between(unsigned first, unsigned end)
{
    return (UINT64_C(1) << end) - (UINT64_C(1) << first);
}

static void add_segment(struct specimen *specimen, unsigned segment)
{
    AUTO(stream_encoder_deinit) struct stream_encoder encoder = {0};
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    for (unsigned index = 0; index < CHUNKS; index++) {
        unsigned first = (segment * CHUNKS + index) * SAMPLES;
        encoder.out.size = 0;
        for (unsigned number = first; number < first + SAMPLES; number++) {
            struct event event = {.type = EVENT_SAMPLE, .pid = 7, .tid = 7, .time = number};
            event.sample.cpu = number;
            stream_encode_sample(&encoder, &event, NULL);
        }
        uint8_t packed[1024];
        ZSTD_outBuffer out = {packed, sizeof(packed), 0};
        ZSTD_inBuffer in = {encoder.out.bytes, encoder.out.size, 0};
        assert_int_equal(ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush), 0);
        MESSAGE_WRITER(message, MESSAGE_CHUNK);
        chunk_write(&(struct chunk){.segment = segment,
                                    .index = index,
                                    .samples = SAMPLES,
                                    .data = cursor_over(packed, out.pos)},
                    &message);
        add_block(specimen, BLOCK_CHUNK, &message,
                  (struct block){.holds.samples = samples_between(first, first + SAMPLES),
                                 .needed_by.samples =
                                     samples_between(first, (segment + 1) * CHUNKS * SAMPLES)});
        if (!index)
            add_fact(specimen, "sensors");
    }
    ZSTD_freeCCtx(zstd);
}

static int set_up(void **state)
{
    struct specimen *specimen = *state = must_calloc(1, sizeof(*specimen));
    snprintf(specimen->path, sizeof(specimen->path), "/tmp/farstack-damage-XXXXXX");
    close(mkstemp(specimen->path));
    assert_ok(capture_writer_init(&specimen->writer, specimen->path));
    add_fact(specimen, "started");
    for (unsigned segment = 0; segment < SEGMENTS; segment++)
        add_segment(specimen, segment);
    add_fact(specimen, "finished");
    assert_ok(capture_writer_publish(&specimen->writer, false));
    assert_ok(file_read(specimen->path, SIZE_MAX, &specimen->bytes));
    capture_source_init(&specimen->source, &CAPTURE_READER_NONE);
    return 0;
}

static int tear_down(void **state)
{
    AUTO_FREE struct specimen *specimen = *state;
    capture_source_deinit(&specimen->source);
    capture_writer_deinit(&specimen->writer);
    vector_deinit(&specimen->blocks);
    buffer_deinit(&specimen->bytes);
    return unlink(specimen->path);
}

static void note_event(void *context, const struct event *event)
{
    struct reading *reading = context;
    if (event->type == EVENT_LOSS) {
        assert_int_equal(event->loss.kind, LOSS_DAMAGE);
        reading->lost += event->loss.count;
    } else if (event->type == EVENT_SAMPLE) {
        assert_int_equal(event->sample.cpu, event->time);
        assert_true(reading->found.samples < UINT64_C(1) << event->time);
        reading->found.samples |= UINT64_C(1) << event->time;
    }
}

static void note_fact(void *context, const struct message *fact)
{
    struct reading *reading = context;
    if (fact->type == MESSAGE_NOTICE)
        reading->notices++;
    else
        reading->found.facts |= UINT64_C(1) << message_get_uint(fact->root, "number");
}

static void note_warning(void *context, const char *message __attribute__((unused)))
{
    ((struct reading *)context)->warnings++;
}

/* Reads the first `size` of the specimen's bytes, as they are now. */
static struct error *read_back(struct specimen *specimen, size_t size, struct reading *reading)
{
    *reading = (struct reading){0};
    AUTO_CLOSE int fd = open(specimen->path, O_WRONLY);
    assert_true(file_write_all(fd, specimen->bytes.bytes, size) && !ftruncate(fd, size));
    capture_reader_deinit(&specimen->source.reader);
    TRY(capture_reader_open(&specimen->source.reader, specimen->path));
    capture_source_run(&specimen->source, &(struct source_sink){{note_event, reading}, note_fact},
                       &(struct warning_sink){note_warning, reading});
    return NULL;
}

static void whole_it_reads_back_without_a_word(void **state)
{
    struct specimen *specimen = *state;
    struct reading reading;
    assert_ok(read_back(specimen, specimen->bytes.size, &reading));
    assert_int_equal(reading.found.samples, samples_between(0, ALL_SAMPLES));
    assert_int_equal(reading.found.facts, specimen->all.facts);
    assert_int_equal(reading.warnings + reading.notices + reading.lost, 0);
}

static void cut_at_any_byte_it_gives_every_whole_block_and_says_so(void **state)
{
    struct specimen *specimen = *state;
    struct reading reading;
    for (size_t size = 0; size < sizeof(struct capture_header); size++)
        assert_error(read_back(specimen, size, &reading),
                     size < strlen(CAPTURE_MAGIC) ? "not a farstack capture" : "cut short");
    struct contents before = {0};
    vector_for_each (block, &specimen->blocks) {
        for (size_t size = block->start; size < block->end; size++) {
            assert_ok(read_back(specimen, size, &reading));
            assert_memory_equal(&reading.found, &before, sizeof(before));
            assert_int_equal(reading.warnings, size > block->start);
            assert_int_equal(reading.notices, size > sizeof(struct capture_header));
        }
        before.samples |= block->holds.samples;
        before.facts |= block->holds.facts;
    }
}

static void check_altered(struct specimen *specimen, size_t offset, uint8_t mask,
                          struct contents gone)
{
    struct reading reading;
    specimen->bytes.bytes[offset] ^= mask;
    assert_ok(read_back(specimen, specimen->bytes.size, &reading));
    specimen->bytes.bytes[offset] ^= mask;
    assert_int_equal(reading.found.samples, specimen->all.samples & ~gone.samples);
    assert_int_equal(reading.found.facts, specimen->all.facts & ~gone.facts);
    assert_int_equal(reading.lost, __builtin_popcountll(gone.samples));
    assert_true(reading.warnings == 1 && reading.notices == 1);
}

static void altered_at_any_byte_it_loses_only_what_needs_that_block(void **state)
{
    struct specimen *specimen = *state;
    uint64_t seed = 1;
    vector_for_each (block, &specimen->blocks) {
        for (size_t offset = block->start; offset < block->end; offset++) {
            check_altered(specimen, offset, 1 << offset % 8, block->needed_by);
            check_altered(specimen, offset, 1 + next_random(&seed) % 255, block->needed_by);
        }
    }
}

static void altered_in_its_header_it_loses_nothing(void **state)
{
    for (size_t offset = 0; offset < sizeof(struct capture_header); offset++) {
        /* One digit of the release for another is no damage that anyone could see. */
        for (unsigned bit = offset < offsetof(struct capture_header, release) ? 0 : 7; bit < 8;
             bit++)
            check_altered(*state, offset, 1 << bit, (struct contents){0});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_it_reads_back_without_a_word),
        cmocka_unit_test(cut_at_any_byte_it_gives_every_whole_block_and_says_so),
        cmocka_unit_test(altered_at_any_byte_it_loses_only_what_needs_that_block),
        cmocka_unit_test(altered_in_its_header_it_loses_nothing),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
