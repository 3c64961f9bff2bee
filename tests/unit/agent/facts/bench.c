#include "tests/unit/agent/facts/bench.h"

void run_script(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *script = must_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *strict = must_format("set -e; %s", script);
    assert_int_equal(system(strict), 0);
}

static void keep_fact(void *context, struct message_writer *fact)
{
    struct bench *bench = context;
    assert_in_range(fact->buffer.size, 1, 1 << 20);
    bench->bulk_count += fact_is_bulk(fact);
    buffer_put(vector_push(&bench->facts, (struct buffer){0}), fact->buffer.bytes,
               fact->buffer.size);
}

static void keep_warning(void *context, const char *message)
{
    struct bench *bench = context;
    buffer_printf(&bench->warnings, "%s\n", message);
    bench->warning_count++;
}

int bench_setup(void **state)
{
    static const char *const symbols[] = {"symbols"};
    struct bench *bench = must_calloc(1, sizeof(*bench));
    *state = bench;
    bench->folder = must_strdup("/tmp/farstack-facts-XXXXXX");
    bench->sink = (struct fact_sink){keep_fact, bench};
    bench->search = (struct object_search){
        .symbols = symbols, .symbol_count = 1, .warnings = {keep_warning, bench}};
    if (!mkdtemp(bench->folder) || chdir(bench->folder) != 0)
        return -1;
    run_script("mkdir symbols");
    return setenv("XDG_CACHE_HOME", bench->folder, true) || unsetenv("DEBUGINFOD_URLS");
}

static void release_host(struct bench *bench)
{
    jit_destroy(TAKE(bench->jit));
    kernel_destroy(TAKE(bench->kernel));
    symbolizer_destroy(TAKE(bench->symbolizer));
    object_store_destroy(TAKE(bench->store));
    buffer_deinit(&bench->warnings);
    bench->warning_count = 0;
}

void bench_forget_facts(struct bench *bench)
{
    vector_for_each (fact, &bench->facts)
        buffer_deinit(fact);
    vector_deinit(&bench->facts);
    bench->bulk_count = 0;
}

int bench_teardown(void **state)
{
    AUTO_FREE struct bench *bench = *state;
    release_host(bench);
    bench_forget_facts(bench);
    buffer_deinit(&bench->answer);
    run_script("rm -r %s", bench->folder);
    free(bench->folder);
    return chdir("/");
}

void bench_resolve(struct bench *bench)
{
    release_host(bench);
    assert_ok(object_store_create(&bench->search, &bench->store));
    assert_ok(
        kernel_create(bench->store, bench->kallsyms, &bench->search.warnings, &bench->kernel));
    bench->jit = jit_create(bench->store, &bench->search.warnings);
    bench->symbolizer = symbolizer_create(true);
    vector_for_each (bytes, &bench->facts) {
        AUTO_MESSAGE struct message fact;
        AUTO_ERROR struct error *error = message_parse(&fact, bytes->bytes, bytes->size);
        if (error)
            continue;
        kernel_add_fact(bench->kernel, &fact);
        jit_add_fact(bench->jit, &fact);
    }
}

static const char *describe(struct bench *bench, const char *unit, struct source_frames *found)
{
    struct buffer *answer = &bench->answer;
    answer->size = 0;
    buffer_printf(answer, "%s", unit);
    vector_for_each (frame, &found->frames) {
        const char *separator = frame > found->frames.items ? "/" : answer->size ? " " : "";
        if (frame->function)
            buffer_printf(answer, "%s%s", separator, frame->function);
        if (frame->file && frame == found->frames.items + found->frames.count - 1)
            buffer_printf(answer, " %s:%u", basename(frame->file), frame->line);
    }
    vector_deinit(&found->frames);
    return buffer_string(answer);
}

const char *kernel_answer(struct bench *bench, uint64_t address, uint64_t time)
{
    struct source_frames found = {0};
    uint32_t unit = kernel_locate(bench->kernel, address, time);
    kernel_name(bench->kernel, bench->symbolizer, unit, address, &found);
    return describe(bench, kernel_unit(bench->kernel, unit).name, &found);
}

const char *jit_answer(struct bench *bench, uint32_t pid, uint64_t address, uint64_t time)
{
    struct source_frames found = {0};
    uint32_t entry = jit_locate(bench->jit, pid, address, time);
    jit_name(bench->jit, bench->symbolizer, entry, address, &found);
    return describe(bench, "", &found);
}

void assert_one_warning(const struct bench *bench, const char *part)
{
    const char *text = bench->warning_count ? (const char *)bench->warnings.bytes : "";
    if (bench->warning_count != 1 || !strstr(text, part))
        fail_msg("expected one warning with \"%s\", got \"%s\"", part, text);
}

void bench_damage_facts(struct bench *bench, void (*look_up)(struct bench *bench))
{
    assert_true(bench->facts.count);
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        struct buffer *fact = &bench->facts.items[next_random(&seed) % bench->facts.count];
        AUTO_FREE void *original = must_memdup(fact->bytes, fact->size);
        for (int i = 0; i <= round % 3; i++) {
            size_t at = next_random(&seed) % fact->size;
            fact->bytes[at] = next_random(&seed);
        }
        bench_resolve(bench);
        look_up(bench);
        memcpy(fact->bytes, original, fact->size);
    }
    bench_resolve(bench);
}
