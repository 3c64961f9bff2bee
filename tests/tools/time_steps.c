/*
 * time-steps CAPTURE: the nanoseconds that each engine takes for a frame, as JSON. Each walks the
 * first samples twice. The second time counts, as the median over batches of samples, and includes
 * the start of each walk and a reading of the clock.
 */
#include "host/capture/capture_source.h"
#include "host/unwind/libunwind_engine.h"
#include "shared/base/clock.h"
#include "tests/tools/tool.h"

enum { BATCH_SIZE = 100, BATCHES = 200 };

struct timing {
    struct tasks tasks;
    struct walk_input input;
    struct walk walk;
    struct libunwind_engine *libunwind; /* or NULL for our own engine */
    uint64_t samples, frames, elapsed;
    double steps[BATCHES];
};

static void on_fact(void *context, const struct message *fact)
{
    struct timing *timing = context;
    if (fact->type == MESSAGE_HELLO)
        timing->input.target.address_mask = message_get_uint(fact->root, "address_mask");
    tasks_add_fact(&timing->tasks, fact);
}

static void on_event(void *context, const struct event *event)
{
    struct timing *timing = context;
    if (event->type != EVENT_SAMPLE) {
        tasks_apply(&timing->tasks, event);
        return;
    }
    if (!event->sample.snapshot.arch || timing->samples / BATCH_SIZE == BATCHES)
        return;
    struct walk_input *input = &timing->input;
    input->sample = &event->sample;
    input->scope = (struct site_scope){
        arch_backend_of(event->sample.snapshot.arch),
        tasks_thread(&timing->tasks, event->pid, event->tid)->process, event->time};

    uint64_t start = clock_now();
    if (timing->libunwind)
        tool_check(libunwind_engine_walk(timing->libunwind, input, &timing->walk));
    else
        walk_stack(input, &timing->walk);
    timing->elapsed += clock_now() - start;
    timing->frames += timing->walk.count;
    if (++timing->samples % BATCH_SIZE)
        return;
    timing->steps[timing->samples / BATCH_SIZE - 1] =
        (double)timing->elapsed / (double)timing->frames;
    timing->elapsed = timing->frames = 0;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double warm_step(struct timing *timing, struct capture_source *source)
{
    for (int pass = 0; pass < 2; pass++) {
        timing->samples = timing->frames = timing->elapsed = 0;
        capture_source_run(source, &(struct source_sink){.events = {on_event, timing}}, NULL);
    }
    size_t batches = timing->samples / BATCH_SIZE;
    if (!batches)
        tool_check(error_create("the capture has fewer than %d stacks", BATCH_SIZE));
    qsort(timing->steps, batches, sizeof(*timing->steps), compare_doubles);
    return timing->steps[batches / 2];
}

int main(int argc, char **argv)
{
    if (argc != 2)
        tool_check(error_create("usage: time-steps CAPTURE"));
    static struct timing timing;
    struct object_store *store;
    tool_check(object_store_create(&(struct object_search){.sysroot = "/"}, &store));
    tasks_init(&timing.tasks, store);
    const struct warning_sink warnings = {0};
    timing.input.sites = sites_create(jit_create(store, &warnings));

    struct capture_reader reader;
    tool_check(capture_reader_open(&reader, argv[1]));
    AUTO(capture_source_deinit) struct capture_source source;
    capture_source_init(&source, &reader);
    capture_source_run(&source, &(struct source_sink){{NULL, &timing}, on_fact}, NULL);

    double ours = warm_step(&timing, &source);
    tool_check(libunwind_engine_create(&timing.libunwind));
    libunwind_engine_use_cache(timing.libunwind);
    printf("{\"farstack\": %f, \"libunwind\": %f}\n", ours, warm_step(&timing, &source));
    return 0;
}
