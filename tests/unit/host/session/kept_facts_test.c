#include "host/session/kept_facts.h"

#include "shared/base/clock.h"
#include "shared/wire/jit_fact.h"
#include "tests/unit/unit.h"

static void add(void *kept, struct message_writer *writer)
{
    const struct buffer *bytes = message_finish(writer);
    AUTO_MESSAGE struct message fact;
    assert_ok(message_parse(&fact, bytes->bytes, bytes->size));
    assert_ok(kept_facts_add(kept, &fact));
}

static void describe(void *text, const struct message *fact)
{
    AUTO_FREE char *word =
        must_format("%s:%d ", message_declaration(fact->type)->name, (int)jit_fact_process(fact));
    buffer_put(text, word, strlen(word));
}

static void expect_at(struct kept_facts *kept, uint64_t seconds, const char *expected)
{
    kept_facts_advance(kept, seconds * NS_PER_SECOND);
    AUTO_BUFFER struct buffer text = {0};
    kept_facts_visit(kept, describe, &text);
    assert_string_equal(buffer_string(&text), expected);
}

TEST(facts_of_the_recording_stay_and_those_of_a_moment_do_not)
{
    AUTO(kept_facts_deinit) struct kept_facts kept = {0};
    enum message_type types[] = {MESSAGE_IDENTITY, MESSAGE_SENSORS, MESSAGE_KERNEL, MESSAGE_CLOCK};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        MESSAGE_WRITER(fact, types[i]);
        add(&kept, &fact);
    }
    jit_trouble_fact_emit(0, "about no one process",
                          &(struct fact_sink){.emit = add, .context = &kept});
    expect_at(&kept, 1000000, "identity:0 kernel:0 jit_trouble:0 ");
}

TEST(facts_of_a_process_stay_until_its_last_descendant_has_ended)
{
    AUTO(kept_facts_deinit) struct kept_facts kept = {0};
    const struct fact_sink sink = {.emit = add, .context = &kept};
    uint64_t parents[] = {[2] = 1, [3] = 2, [4] = 0};
    for (uint64_t process = 1; process <= 4; process++)
        jit_process_fact_emit(
            &(struct jit_process_fact){.process = process, .parent = parents[process]}, &sink);
    jit_end_fact_emit(1, 10 * NS_PER_SECOND, &sink);
    jit_end_fact_emit(2, 10 * NS_PER_SECOND, &sink);
    jit_end_fact_emit(4, 10 * NS_PER_SECOND, &sink);
    expect_at(&kept, 20, "jit_start:1 jit_start:2 jit_start:3 jit_end:1 jit_end:2 ");
    jit_end_fact_emit(3, 30 * NS_PER_SECOND, &sink);
    expect_at(&kept, 30, "jit_start:1 jit_start:2 jit_start:3 jit_end:1 jit_end:2 jit_end:3 ");
    expect_at(&kept, 40, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(facts_of_the_recording_stay_and_those_of_a_moment_do_not),
        cmocka_unit_test(facts_of_a_process_stay_until_its_last_descendant_has_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
