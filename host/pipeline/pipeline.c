#include "host/pipeline/pipeline.h"

#include "host/pipeline/bundle.h"
#include "host/pipeline/chains.h"
#include "host/pipeline/frames.h"
#include "host/pipeline/joiner.h"
#include "host/pipeline/recording_facts.h"
#include "host/pipeline/sched_records.h"
#include "host/pipeline/spe_samples.h"
#include "host/profile/off_cpu.h"
#include "host/unwind/libunwind_engine.h"

struct pipeline {
    struct pipeline_options options;
    struct profile *profile;
    struct tasks tasks;
    struct kernel *kernel;
    struct jit *jit;
    struct frames frames;
    struct joiner joiner;
    struct spe_samples spe;
    struct libunwind_engine *libunwind; /* or NULL for our own engine */
    struct error *error;
    struct walk_input input;
    struct walk walk;
};

struct error *pipeline_create(const struct pipeline_options *options, struct object_store *store,
                              struct profile *profile, struct pipeline **out)
{
    AUTO(pipeline_destroy_at) struct pipeline *pipeline = must_calloc(1, sizeof(*pipeline));
    pipeline->options = *options;
    pipeline->profile = profile;
    TRY(kernel_create(store, options->kallsyms, &pipeline->options.warnings, &pipeline->kernel));
    if (options->libunwind)
        TRY(libunwind_engine_create(&pipeline->libunwind));
    tasks_init(&pipeline->tasks, store);
    pipeline->jit = jit_create(store, &pipeline->options.warnings);
    frames_init(&pipeline->frames, profile, pipeline->kernel, pipeline->jit);
    pipeline->input.sites = sites_create(pipeline->jit);
    pipeline->input.target.address_mask = UINT64_MAX;
    *out = TAKE(pipeline);
    return NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    error_destroy(pipeline->error);
    libunwind_engine_destroy(pipeline->libunwind);
    joiner_deinit(&pipeline->joiner);
    frames_deinit(&pipeline->frames);
    sites_destroy(pipeline->input.sites);
    jit_destroy(pipeline->jit);
    kernel_destroy(pipeline->kernel);
    tasks_deinit(&pipeline->tasks);
    free(pipeline);
}

static void on_fact(void *context, const struct message *fact)
{
    struct pipeline *pipeline = context;
    struct walk_input *input = &pipeline->input;
    if (message_is(fact, "hello")) {
        input->target.address_mask = message_get_uint(fact->root, "address_mask") ?: UINT64_MAX;
        input->target.sve_vector_length = message_get_uint(fact->root, "sve_vector_length");
    } else if (message_is(fact, "address_mask")) {
        input->target.address_mask = message_get_uint(fact->root, "address_mask") ?: UINT64_MAX;
    } else if (message_is(fact, "started")) {
        input->trust_chain = message_get_bool(fact->root, "frame_pointers");
    }
    recording_facts_apply(pipeline->profile, fact);
    bundle_add_fact(pipeline->tasks.store, fact);
    tasks_add_fact(&pipeline->tasks, fact);
    kernel_add_fact(pipeline->kernel, fact);
    jit_add_fact(pipeline->jit, fact);
    frames_add_fact(&pipeline->frames, fact);
}

static uint32_t intern_thread(struct profile *profile, struct thread *thread)
{
    const char *process_name = thread->process->name;
    if (thread->seen.name != thread->name || thread->seen.process_name != process_name) {
        thread->seen.name = thread->name;
        thread->seen.process_name = process_name;
        thread->seen.index = profile_intern_thread(profile, thread->process->pid, thread->tid,
                                                   *process_name ? process_name : "[unknown]",
                                                   *thread->name ? thread->name : "[unknown]");
    }
    return thread->seen.index;
}

static uint32_t add_user_stack(struct pipeline *pipeline, const struct thread *thread,
                               const struct event *event)
{
    struct walk_input *input = &pipeline->input;
    const struct walk *walk = &pipeline->walk;
    input->sample = &event->sample;
    input->scope = (struct site_scope){unwind_arch_of(event->sample.snapshot.arch), thread->process,
                                       event->time};
    if (!event->sample.snapshot.arch)
        chains_walk_user(input, pipeline->tasks.origin.arch, &pipeline->frames, &pipeline->walk);
    else if (!pipeline->libunwind)
        walk_stack(input, &pipeline->walk);
    else if (!pipeline->error)
        pipeline->error = libunwind_engine_walk(pipeline->libunwind, input, &pipeline->walk);

    uint32_t stack = PROFILE_EMPTY_STACK;
    for (size_t i = walk->count; i--;)
        stack = profile_intern_stack(pipeline->profile, stack,
                                     frames_of_site(&pipeline->frames, walk->frames[i].site));
    if (event->sample.pc_only)
        pipeline->walk.end = STACK_NOT_TAKEN;
    else if (!pipeline->options.no_join)
        joiner_add(&pipeline->joiner, pipeline->profile, thread->life, walk, stack,
                   pipeline->profile->samples.count);
    return stack;
}

static void on_sample(struct pipeline *pipeline, const struct event *event)
{
    struct profile *profile = pipeline->profile;
    const struct sample_event *sample = &event->sample;
    /* Only damage to the "started" fact leaves an event without a name. */
    if (!profile->events.count)
        profile_add_event(profile, "unknown", "events", false);
    if (sample->event >= profile->events.count) {
        profile_add_loss(profile, loss_kind_name(LOSS_DAMAGE), 1);
        return;
    }
    struct thread *thread = tasks_thread(&pipeline->tasks, event->pid, event->tid);
    uint32_t stack = add_user_stack(pipeline, thread, event);
    uint32_t thread_index = intern_thread(profile, thread);
    stack =
        chains_add_kernel(&pipeline->frames, &pipeline->tasks, pipeline->input.sites, event, stack);

    vector_push(&profile->samples,
                (struct profile_sample){.time = event->time,
                                        .period = sample->period,
                                        .stack = stack,
                                        .thread = thread_index,
                                        .cpu = sample->cpu,
                                        .event = sample->event,
                                        .end = pipeline->walk.end,
                                        .repair = pipeline->walk.continued ? REPAIR_FP_CHAIN
                                                                           : REPAIR_NONE});
}

static void keep_names(struct pipeline *pipeline, uint32_t tid)
{
    struct thread *thread = table_get_pointer(&pipeline->tasks.threads, tid);
    if (thread)
        intern_thread(pipeline->profile, thread);
}

static void on_sched(struct pipeline *pipeline, const struct event *event)
{
    if (event->tid && event->pid != SCHED_UNKNOWN_TASK)
        tasks_thread(&pipeline->tasks, event->pid, event->tid);
    keep_names(pipeline, event->tid);
    if (event->sched.kind == SCHED_WOKEN)
        keep_names(pipeline, event->sched.value);
    sched_records_add(pipeline->profile, event);
}

static void on_event(void *context, const struct event *event)
{
    struct pipeline *pipeline = context;
    if (event->type == EVENT_LOSS && event->loss.kind == LOSS_DAMAGE)
        sched_records_break_off(pipeline->profile);
    if (event->type == EVENT_SAMPLE)
        on_sample(pipeline, event);
    else if (event->type == EVENT_SCHED)
        on_sched(pipeline, event);
    else if (event->type == EVENT_AUX)
        spe_samples_expand(&pipeline->spe, pipeline->profile, event,
                           &(struct event_sink){on_event, pipeline});
    else if (event->type == EVENT_LOSS)
        profile_add_loss(pipeline->profile, loss_kind_name(event->loss.kind), event->loss.count);
    else
        tasks_apply(&pipeline->tasks, event);
}

struct source_sink pipeline_sink(struct pipeline *pipeline)
{
    return (struct source_sink){{on_event, pipeline}, on_fact};
}

void pipeline_name_from(struct pipeline *pipeline, struct symbolizer *symbolizer, uint32_t first)
{
    frames_name_from(&pipeline->frames, symbolizer, first);
}

struct error *pipeline_finish(struct pipeline *pipeline)
{
    TRY(TAKE(pipeline->error));
    joiner_repair(&pipeline->joiner, pipeline->profile);
    frames_name_all(&pipeline->frames, !pipeline->options.no_inline);
    off_cpu_weigh(pipeline->profile);
    return NULL;
}
