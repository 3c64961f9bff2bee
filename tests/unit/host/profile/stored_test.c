#include <xxhash.h>

#include "shared/wire/message.h"
#include "tests/unit/host/profile/builder.h"
#include "tests/unit/host/profile/stored_bytes.h"
#include "tests/unit/unit.h"

static void fill(struct profile *profile)
{
    build_samples(profile, 3, "main@a.c:3 run@a.c:9>step@a.h:2 kernel!sys_read");
    uint16_t event = profile_add_event(profile, "cycles", "cycles", false);
    uint32_t thread = profile_intern_thread(profile, UINT32_MAX, 7, "", "\xff");
    build_samples_like(profile, 1, "main@a.c:3 jit!hot",
                       (struct profile_sample){.period = UINT64_MAX,
                                               .thread = thread,
                                               .cpu = PROFILE_NO_CPU,
                                               .event = event,
                                               .end = STACK_OTHER_STACK,
                                               .repair = REPAIR_FP_CHAIN});
    samples_add(&profile->samples, (struct profile_sample){.time = 5});
    struct identity identity = identity_parse(IDENTITY_BUILD_ID, "0123456789");
    uint32_t file = profile_intern_file(profile, FILE_MODULE, "wp512", &identity);
    profile->files.items[file].symbols = SYMBOLS_DYNAMIC;
    profile->files.items[file].unverified = true;
    profile_add_lookup(profile, file, "/sym/wp512.ko", "refused");
    profile_add_frame(profile, file, 0xffff800000001000, 0xffffffffffffffff, true);
    profile_set_pair(profile, &profile->recording.device, "model", "board");
    profile_set_pair(profile, &profile->recording.labels, "build", "41");
    profile_set_pair(profile, &profile->recording.labels, "build", "42");
    profile_add_loss(profile, "ring_overflow", 2);
    profile_add_loss(profile, "ring_overflow", 3);
    profile_add_notice(profile, "no cycles");
    profile_add_notice(profile, "no cycles");
    profile_add_reading(profile, "soc", "millicelsius", -5000);
    profile_add_reading(profile, "soc", "millicelsius", 1000);
    profile->recording.command = profile_string(profile, "app --fast");
    profile->recording.has_exit_status = true;
    profile->recording.sample_bytes = 1234;
}

static struct buffer encode_filled(void)
{
    PROFILE(profile);
    fill(&profile);
    struct buffer bytes = {0};
    assert_ok(encode_head(&profile, &bytes));
    return bytes;
}

/* Mends the checksum, so that the checks behind it are reached. */
static struct error *decode_resealed(struct buffer *bytes, struct profile *out)
{
    bytes->size -= 8;
    buffer_put_u64(bytes, XXH64(bytes->bytes, bytes->size, 0));
    return profile_decode(bytes->bytes, bytes->size, NULL, out);
}

static void assert_same_samples(const struct profile *copy, const struct profile *original)
{
    assert_int_equal(copy->samples.count, original->samples.count);
    ROW_READER(expected, &original->samples);
    samples_for_each (sample, &copy->samples)
        assert_memory_equal(sample, row_reader_next(&expected), original->samples.row_size);
}

TEST(a_profile_comes_back_as_it_was_stored)
{
    PROFILE(original);
    fill(&original);
    AUTO_BUFFER struct buffer bytes = encode_filled(), again = {0};
    AUTO_PROFILE struct profile copy;
    assert_ok(profile_decode(bytes.bytes, bytes.size, NULL, &copy));

    assert_same_samples(&copy, &original);
    assert_string_equal(copy.threads.items[1].name, "\xff");
    const struct profile_frame *frame = &copy.frames.items[copy.frames.count - 1];
    assert_true(frame->address == 0xffff800000001000 && frame->runtime_address == UINT64_MAX);
    const struct profile_file *file = &copy.files.items[frame->file];
    assert_true(frame->is_return && file->unverified && file->symbols == SYMBOLS_DYNAMIC);
    assert_string_equal(identity_format(&file->identity).text, "0123456789");
    assert_string_equal(file->lookups.items[0].place, "/sym/wp512.ko");
    const struct profile_location *step = profile_frame_locations(&copy, &copy.frames.items[1]) + 1;
    assert_string_equal(copy.functions.items[step->function].name, "step");
    assert_true(!strcmp(step->source, "a.h") && step->line == 2);

    const struct profile_recording *recording = &copy.recording;
    assert_string_equal(recording->command, "app --fast");
    assert_string_equal(recording->labels.items[0].value, "42");
    assert_true(recording->has_exit_status && recording->sample_bytes == 1234);
    assert_true(recording->losses.items[0].count == 5 && recording->notices.count == 1);
    assert_true(recording->gauges.items[0].min == -5000 && recording->gauges.items[0].sum == -4000);

    assert_ok(encode_head(&copy, &again));
    assert_int_equal(again.size, bytes.size);
    assert_memory_equal(again.bytes, bytes.bytes, bytes.size);
}

TEST(a_decoded_profile_can_be_added_to)
{
    AUTO_BUFFER struct buffer bytes = encode_filled();
    AUTO_PROFILE struct profile copy;
    assert_ok(profile_decode(bytes.bytes, bytes.size, NULL, &copy));
    assert_int_equal(profile_intern_thread(&copy, UINT32_MAX, 7, "", "\xff"), 1);
    assert_int_equal(profile_intern_stack(&copy, 1, 1), 2);
    size_t count = copy.stacks.count;
    assert_int_equal(profile_intern_stack(&copy, 1, 0), count);
}

TEST(a_cut_or_altered_profile_is_refused)
{
    AUTO_BUFFER struct buffer bytes = encode_filled();
    struct profile out;
    for (size_t i = 0; i < bytes.size; i++) {
        assert_error(profile_decode(bytes.bytes, i, NULL, &out), "damaged");
        bytes.bytes[i] ^= 1;
        assert_error(profile_decode(bytes.bytes, bytes.size, NULL, &out), "damaged");
        bytes.bytes[i] ^= 1;
    }
}

static void assert_every_stack_ends(const struct profile *profile)
{
    samples_for_each (sample, &profile->samples) {
        assert_true(sample->thread < profile->threads.count && sample->end < STACK_END_COUNT);
        assert_true(sample->event < profile->events.count && sample->stack < profile->stacks.count);
        for (uint32_t node = sample->stack; node; node = profile->stacks.items[node].parent) {
            assert_true(profile->stacks.items[node].parent < node);
            assert_true(profile->stacks.items[node].frame < profile->frames.count);
        }
    }
    vector_for_each (frame, &profile->frames) {
        const struct profile_location *last =
            profile_frame_locations(profile, frame) + frame->location_count - 1;
        assert_true(last->function < profile->functions.count &&
                    frame->file < profile->files.count);
    }
}

TEST(damage_under_a_good_checksum_is_refused_or_harmless)
{
    AUTO_BUFFER struct buffer bytes = encode_filled();
    static const uint8_t flips[] = {0x01, 0x06, 0x80};
    for (size_t i = 0; i < (bytes.size - 8) * ARRAY_SIZE(flips); i++) {
        uint8_t flip = flips[i % ARRAY_SIZE(flips)];
        bytes.bytes[i / ARRAY_SIZE(flips)] ^= flip;
        AUTO_PROFILE struct profile out;
        error_destroy(decode_resealed(&bytes, &out));
        assert_every_stack_ends(&out);
        bytes.bytes[i / ARRAY_SIZE(flips)] ^= flip;
    }
}

/* Returns the byte after the key. */
static uint8_t *rename_key(struct buffer *bytes, const char *key, const char *other)
{
    uint8_t *at = memmem(bytes->bytes, bytes->size, key, strlen(key));
    assert_non_null(at);
    return mempcpy(at, other, strlen(key));
}

TEST(unknown_tables_and_columns_are_ignored_and_absent_ones_are_zero)
{
    AUTO_BUFFER struct buffer bytes = encode_filled();
    rename_key(&bytes, "repair", "future");
    rename_key(&bytes, "gauges", "wakers");
    rename_key(&bytes, "outcome", "verdict");
    AUTO_PROFILE struct profile out;
    assert_ok(decode_resealed(&bytes, &out));
    assert_true(sample_at(&out, 3).repair == REPAIR_NONE && !out.recording.gauges.count);
    assert_string_equal(out.files.items[out.files.count - 1].lookups.items[0].outcome, "");
}

TEST(a_later_version_is_refused_with_a_remedy)
{
    AUTO_BUFFER struct buffer bytes = encode_filled();
    *rename_key(&bytes, "version", "version") = 3;
    struct profile out;
    assert_error(decode_resealed(&bytes, &out), "version 3");
}

TEST(a_profile_that_could_not_be_read_back_is_not_stored)
{
    PROFILE(profile);
    AUTO_BUFFER struct buffer bytes = {0};
    uint32_t stack = build_stack(&profile, "main");
    for (size_t i = 0; i < PROFILE_MAX_DEPTH; i++)
        stack = profile_intern_stack(&profile, stack, 0);
    assert_error(encode_head(&profile, &bytes), "more than 65536 frames");
    profile.stacks.items[1].parent = 2;
    assert_error(encode_head(&profile, &bytes), "a stack refers");
}

enum { MANY_SAMPLES = 2 * ROW_BLOCK_ROWS + 100 };

/* Every third sample is of a tracepoint, which has a number and a text. */
static void fill_blocks(struct profile *profile)
{
    uint16_t event = profile_add_event(profile, "block:issue", "events", false);
    profile_add_attribute(profile, event, "bytes", ATTRIBUTE_SIGNED);
    profile_add_attribute(profile, event, "comm", ATTRIBUTE_TEXT);
    uint32_t stack = build_stack(profile, "main write");
    for (size_t i = 0; i < MANY_SAMPLES; i++) {
        struct profile_sample *sample =
            samples_add(&profile->samples,
                        (struct profile_sample){100 + i, 2, stack, .event = i % 3 ? 0 : event});
        if (sample->event) {
            sample_attributes(sample)[0] = -i;
            sample_attributes(sample)[1] = profile_intern_text(profile, i % 2 ? "odd" : "even");
        }
    }
}

TEST(many_samples_come_back_with_their_attributes)
{
    PROFILE(original);
    fill_blocks(&original);
    AUTO(stored_bytes_deinit) struct stored_bytes stored = {0};
    assert_ok(stored_bytes_encode(&original, &stored));
    assert_int_equal(stored.blocks.spans.count, 2);
    AUTO_PROFILE struct profile copy;
    assert_ok(stored_bytes_decode(&stored, &copy));
    assert_same_samples(&copy, &original);
    assert_string_equal(copy.attributes.items[copy.events.items[1].first_attribute + 1].name,
                        "comm");
    assert_string_equal(profile_text(&copy, 2), "odd");

    stored.blocks.spans.count--;
    struct profile short_of_one;
    assert_error(stored_bytes_decode(&stored, &short_of_one), "blocks are missing");
}

TEST(the_sums_are_known_without_reading_a_block_and_a_bad_block_is_found_by_reading_it)
{
    PROFILE(original);
    fill_blocks(&original);
    samples_add(&original.samples, (struct profile_sample){.time = 7});
    AUTO(stored_bytes_deinit) struct stored_bytes stored = {0};
    assert_ok(stored_bytes_encode(&original, &stored));
    assert_int_equal(pwrite(stored.blocks.spans.items->fd, "spoilt", 6, 0), 6);
    AUTO_PROFILE struct profile copy;
    assert_ok(stored_bytes_decode(&stored, &copy));

    const sample_sums *sums = profile_sums(&copy);
    assert_int_equal(sums->count, 3);
    assert_int_equal(sums->items[0].count, (MANY_SAMPLES + 2) / 3);
    assert_int_equal(sums->items[0].like.period + sums->items[1].like.period, 2 * MANY_SAMPLES);
    assert_true(profile_start_time(&copy) == 7 && profile_last_time(&copy) == 99 + MANY_SAMPLES);
    assert_error(profile_verify(&copy), "test.fstk is damaged");
}

TEST(a_block_that_refers_to_no_stack_is_refused)
{
    PROFILE(original);
    samples_add(&original.samples, (struct profile_sample){0});
    profile_sums(&original);
    struct sample_summary sound = original.summary;
    samples_add(&original.samples, (struct profile_sample){.stack = 99});
    row_list_seal(&original.samples);
    original.summary.count = sound.sums.items->count = 2;
    AUTO(stored_bytes_deinit) struct stored_bytes stored = {0};
    assert_ok(stored_bytes_encode(&original, &stored));
    AUTO_PROFILE struct profile copy;
    assert_ok(stored_bytes_decode(&stored, &copy));
    assert_error(profile_verify(&copy), "samples.stack holds a bad value");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_comes_back_as_it_was_stored),
        cmocka_unit_test(many_samples_come_back_with_their_attributes),
        cmocka_unit_test(
            the_sums_are_known_without_reading_a_block_and_a_bad_block_is_found_by_reading_it),
        cmocka_unit_test(a_block_that_refers_to_no_stack_is_refused),
        cmocka_unit_test(a_decoded_profile_can_be_added_to),
        cmocka_unit_test(a_cut_or_altered_profile_is_refused),
        cmocka_unit_test(damage_under_a_good_checksum_is_refused_or_harmless),
        cmocka_unit_test(unknown_tables_and_columns_are_ignored_and_absent_ones_are_zero),
        cmocka_unit_test(a_later_version_is_refused_with_a_remedy),
        cmocka_unit_test(a_profile_that_could_not_be_read_back_is_not_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
