/* The host's side of the facts, fed straight from the agent's collectors, in an empty folder. */
#pragma once

#include "host/symbolize/jit_name.h"
#include "host/symbolize/kernel_name.h"
#include "shared/wire/fact.h"
#include "tests/unit/unit.h"

struct bench {
    char *folder;
    struct fact_sink sink; /* adds to `facts` */
    VECTOR(struct buffer) facts;
    int bulk_count;
    struct buffer warnings, answer;
    int warning_count;

    struct object_search search; /* with "symbols" as its one --symbols folder */
    const char *kallsyms;
    struct object_store *store;
    struct symbolizer *symbolizer;
    struct kernel *kernel;
    struct jit *jit;
};

int bench_setup(void **state);
int bench_teardown(void **state);

#define BENCH_TEST(name)                                                                           \
    static void name##_on(struct bench *bench);                                                    \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_on(*state);                                                                         \
    }                                                                                              \
    static void name##_on(struct bench *bench)
#define bench_test(name) cmocka_unit_test_setup_teardown(name, bench_setup, bench_teardown)

/* Runs a shell script, which must succeed. */
void run_script(const char *format, ...) PRINTF_LIKE(1, 2);

/* Makes the host's side afresh, and gives it all the facts so far. */
void bench_resolve(struct bench *bench);
void bench_forget_facts(struct bench *bench);

/* "[unit] function/inlined file:line", less what is unknown; valid until the next call. */
const char *kernel_answer(struct bench *bench, uint64_t address, uint64_t time);

/* The same without the unit, so "" if nothing is known. */
const char *jit_answer(struct bench *bench, uint32_t pid, uint64_t address, uint64_t time);

void assert_one_warning(const struct bench *bench, const char *part);

/* Gives the host the facts so far many times over, each time with a few seeded bytes changed. */
void bench_damage_facts(struct bench *bench, void (*look_up)(struct bench *bench));
