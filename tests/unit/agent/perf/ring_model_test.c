/* A ring against the plain list of the bytes that were written into it. */
#include "agent/perf/ring.h"
#include "tests/unit/unit.h"

enum { RING_SIZE = 256, WORD = sizeof(uint64_t) };

struct model {
    struct perf_event_mmap_page control;
    struct ring ring;
    struct buffer unread, scratch;
    uint64_t seed;
};

static void model_init(struct model *model, uint64_t start)
{
    *model = (struct model){.control = {.data_head = start, .data_tail = start}, .seed = start};
    model->ring = (struct ring){&model->control, must_malloc(RING_SIZE), RING_SIZE, start, start};
}

static void model_deinit(struct model *model)
{
    free((void *)model->ring.data);
    buffer_deinit(&model->unread);
    buffer_deinit(&model->scratch);
}

/* As the kernel does, it writes nothing unless there is room. */
static void write_record(struct model *model, uint16_t size)
{
    __u64 *head = &model->control.data_head;
    if (*head + size - model->control.data_tail > RING_SIZE)
        return;
    for (size_t offset = 0; offset < size; offset += WORD, *head += WORD) {
        uint64_t word = next_random(&model->seed);
        if (!offset)
            memcpy((char *)&word + offsetof(struct perf_event_header, size), &size, sizeof(size));
        memcpy((uint8_t *)model->ring.data + *head % RING_SIZE, &word, WORD);
        buffer_put_u64(&model->unread, word);
    }
}

static void read_record(struct model *model)
{
    struct ring *ring = &model->ring;
    ring_refresh(ring);
    size_t size = ring_header(ring, ring->tail).size;
    assert_int_equal(!size, !model->unread.size);
    if (!size)
        return;
    assert_memory_equal(ring_record(ring, ring->tail, size, &model->scratch), model->unread.bytes,
                        size);
    assert_memory_equal(&(uint64_t){ring_word(ring, ring->tail + size - WORD)},
                        model->unread.bytes + size - WORD, WORD);
    buffer_drop_front(&model->unread, size);
    ring->tail += size;
    ring_release(ring);
    assert_int_equal(model->control.data_head - model->control.data_tail, model->unread.size);
}

TEST(a_record_of_every_size_is_read_whole_from_every_offset)
{
    for (uint64_t offset = 0; offset < RING_SIZE; offset += WORD) {
        for (unsigned size = WORD; size <= RING_SIZE; size += WORD) {
            AUTO(model_deinit) struct model model;
            model_init(&model, (UINT64_C(1) << 32) - RING_SIZE + offset);
            write_record(&model, size);
            assert_int_equal(model.unread.size, size);
            read_record(&model);
            assert_int_equal(model.unread.size, 0);
        }
    }
}

TEST(any_mix_of_writes_and_reads_gives_the_bytes_in_order)
{
    AUTO(model_deinit) struct model model;
    model_init(&model, 0);
    for (uint64_t seed = 1, round = 0; round < 20000; round++) {
        uint64_t choice = next_random(&seed);
        if (choice & 1)
            write_record(&model, WORD * (1 + choice / 2 % 12));
        else
            read_record(&model);
    }
    assert_true(model.control.data_tail > 100 * RING_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_of_every_size_is_read_whole_from_every_offset),
        cmocka_unit_test(any_mix_of_writes_and_reads_gives_the_bytes_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
