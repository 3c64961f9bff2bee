#include "host/profile/off_cpu.h"

#include <sys/param.h>

#include "host/profile/timeline.h"
#include "shared/base/affix.h"

/* The period of a switch's sample once waits stand for it. */
#define REPLACED UINT64_MAX

struct weighing {
    struct profile *profile;
    uint16_t event;
    struct timeline timeline;
    struct table thread_by_tid;
    VECTOR(struct profile_sample) waits;
};

static void weighing_deinit(struct weighing *weighing)
{
    timeline_deinit(&weighing->timeline);
    table_deinit(&weighing->thread_by_tid);
    vector_deinit(&weighing->waits);
}

static int compare_records(const void *a, const void *b)
{
    const struct profile_sched_record *left = a, *right = b;
    return COMPARE(left->time, right->time) ?: COMPARE(right->kind, left->kind) ?: COMPARE(left->tid, right->tid) ?: COMPARE(left->value, right->value);
}

static bool is_named(const char *name, const char *stem)
{
    return has_prefix(name, stem) && strchr(":/", name[strlen(stem)]);
}

static bool samples_each_switch(const struct profile *profile, size_t event)
{
    const char *name = profile->events.items[event].name;
    if (profile->recording.agent_pid)
        return !strcmp(name, OFF_CPU_EVENT);
    if (!is_named(name, "sched:sched_switch") && !is_named(name, "context-switches") &&
        !is_named(name, "cs"))
        return false;
    vector_for_each (sample, &profile->samples) {
        if (sample->event == event && sample->period != 1)
            return false;
    }
    return true;
}

static uint32_t tid_of(const struct profile *profile, const struct profile_sample *sample)
{
    return profile->threads.items[sample->thread].tid;
}

/* For each stretch, 1 + the index of the sample that was taken as it began, or 0. */
static size_t *find_stacks(const struct weighing *weighing)
{
    const struct profile *profile = weighing->profile;
    const struct timeline *timeline = &weighing->timeline;
    size_t *found = must_calloc(timeline->stretches.count + 1, sizeof(*found));
    vector_for_each (sample, &profile->samples) {
        if (sample->event != weighing->event)
            continue;
        size_t next = timeline_seek(timeline, tid_of(profile, sample), sample->time);
        if (next < timeline->stretches.count &&
            timeline->stretches.items[next].tid == tid_of(profile, sample))
            found[next] = 1 + (sample - profile->samples.items);
    }
    return found;
}

static uint32_t thread_of(struct weighing *weighing, uint32_t tid)
{
    uint32_t known = tid ? table_get(&weighing->thread_by_tid, tid) : 0;
    const char *name = tid ? "[unknown]" : "[interrupt]";
    return known ? known - 1 : profile_intern_thread(weighing->profile, tid, tid, name, name);
}

static void add_wait(struct weighing *weighing, struct profile_sample sample,
                     const struct stretch *stretch)
{
    sample.time = stretch->from;
    sample.period = stretch->to - stretch->from;
    sample.state = stretch->state;
    if (stretch->state == STATE_BLOCKED && stretch->waker != SCHED_UNKNOWN_TASK)
        sample.waker = profile_waker_of(thread_of(weighing, stretch->waker));
    if (sample.period)
        vector_push(&weighing->waits, sample);
}

static bool is_switch_itself(const struct profile *profile, uint32_t stack)
{
    static const char *const names[] = {"perf_trace_sched_switch", "__traceiter_sched_switch",
                                        "__schedule", "schedule"};
    const struct profile_frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    const char *name =
        profile->functions.items[profile_frame_locations(profile, frame)->function].name;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (!strcmp(name, names[i]))
            return profile->files.items[frame->file].kind == FILE_KERNEL;
    }
    return false;
}

/* Every wait ends in the same few functions. Without them, the leaf says what it was for. */
static void trim_stacks(struct weighing *weighing)
{
    const struct profile *profile = weighing->profile;
    vector_for_each (wait, &weighing->waits) {
        while (wait->stack != PROFILE_EMPTY_STACK && is_switch_itself(profile, wait->stack))
            wait->stack = profile->stacks.items[wait->stack].parent;
    }
}

static void collect_waits(struct weighing *weighing)
{
    const struct stretch *stretches = weighing->timeline.stretches.items;
    size_t count = weighing->timeline.stretches.count;
    AUTO_FREE size_t *stacks = find_stacks(weighing);
    for (size_t i = 0; i < count; i++) {
        const struct stretch *first = &stretches[i], *next = first + 1;
        if (!first->left_cpu)
            continue;
        struct profile_sample sample =
            stacks[i] ? weighing->profile->samples.items[stacks[i] - 1]
                      : (struct profile_sample){.thread = thread_of(weighing, first->tid),
                                                .cpu = first->cpu,
                                                .event = weighing->event,
                                                .end = STACK_NOT_TAKEN};
        size_t before = weighing->waits.count;
        add_wait(weighing, sample, first);
        if (i + 1 < count && next->tid == first->tid && next->from == first->to &&
            next->state == STATE_RUNNABLE && !next->left_cpu)
            add_wait(weighing, sample, next);
        if (stacks[i] && weighing->waits.count > before)
            weighing->profile->samples.items[stacks[i] - 1].period = REPLACED;
    }
}

/* How far a thread's time on the CPU has been shared out among its samples. */
struct account {
    size_t stretch;
    uint64_t time;
    struct profile_sample *last;
};

static uint64_t run_until(const struct timeline *timeline, struct account *account, uint32_t tid,
                          uint64_t time)
{
    uint64_t ran = 0;
    for (; account->stretch < timeline->stretches.count; account->stretch++) {
        const struct stretch *stretch = &timeline->stretches.items[account->stretch];
        if (stretch->tid != tid)
            break;
        uint64_t from = MAX(stretch->from, account->time), to = MIN(stretch->to, time);
        ran += stretch->state == STATE_RUNNING && from < to ? to - from : 0;
        if (stretch->to > time)
            break;
    }
    account->time = MAX(account->time, time);
    return ran;
}

/*
 * A timer loses periods while interrupts are off or a hypervisor has the CPU. So a sample takes the
 * time that its thread has really run since the one before, and on and off add up to wall time.
 */
static void measure_clock(struct weighing *weighing, size_t event)
{
    struct profile *profile = weighing->profile;
    AUTO_VECTOR VECTOR(struct account) accounts = {0};
    AUTO(table_deinit) struct table account_by_tid = {0};
    vector_for_each (sample, &profile->samples) {
        if (sample->event != event)
            continue;
        uint32_t tid = tid_of(profile, sample);
        size_t index = (table_get(&account_by_tid, tid) ?: accounts.count + 1) - 1;
        if (index >= accounts.count) {
            vector_push(&accounts,
                        (struct account){.stretch = timeline_seek(&weighing->timeline, tid, 0)});
            table_put(&account_by_tid, tid, accounts.count);
        }
        struct account *account = &accounts.items[index];
        sample->period =
            run_until(&weighing->timeline, account, tid, sample->time) ?: sample->period;
        account->last = sample;
    }
    vector_for_each (account, &accounts)
        account->last->period +=
            run_until(&weighing->timeline, account, tid_of(profile, account->last), UINT64_MAX);
}

/* Not if the kernel was left out, whose time would then go to user code, nor in another's file. */
static void measure_first_clock(struct weighing *weighing)
{
    const struct profile *profile = weighing->profile;
    size_t clock = profile_first_clock(profile);
    if (!profile->recording.agent_pid || clock == profile->events.count ||
        strchr(profile->events.items[clock].name, ':'))
        return;
    vector_for_each (sample, &profile->samples) {
        if (sample->event == weighing->event) {
            measure_clock(weighing, clock);
            return;
        }
    }
}

static void replace_switches(struct weighing *weighing)
{
    struct profile *profile = weighing->profile;
    size_t kept = 0;
    vector_for_each (sample, &profile->samples) {
        if (sample->event == weighing->event) {
            if (sample->period == REPLACED)
                continue;
            /* Nothing tells how long it was: the idle task's, or one whose end was lost. */
            sample->period = 0;
            sample->state = STATE_BLOCKED;
        }
        profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
    vector_for_each (wait, &weighing->waits)
        vector_push(&profile->samples, *wait);
    profile_sort_samples(profile);
    struct profile_event *event = &profile->events.items[weighing->event];
    event->unit = profile_string(profile, "nanoseconds");
    event->is_time = event->has_waits = true;
}

static void note_losses(struct profile *profile)
{
    vector_for_each (record, &profile->sched) {
        if (record->kind != SCHED_LOST)
            continue;
        profile_add_notice(
            profile, "switches were lost, so some waits are missing, and some hold the waits and "
                     "the running that followed them; a smaller --stack-size leaves room for more");
        return;
    }
}

void off_cpu_weigh(struct profile *profile)
{
    if (!profile->sched.count && !profile->recording.agent_pid)
        return;
    vector_sort(&profile->sched, compare_records);
    AUTO(weighing_deinit) struct weighing weighing = {.profile = profile};
    while (weighing.event < profile->events.count && !samples_each_switch(profile, weighing.event))
        weighing.event++;
    if (weighing.event == profile->events.count)
        return;
    timeline_init(&weighing.timeline, profile);
    if (!weighing.timeline.sees_returns) {
        profile_add_notice(profile, "its switches are counted, not timed: nothing says when "
                                    "threads ran again; record with -a or --switch-events");
        return;
    }
    profile->recording.start_time = weighing.timeline.start;
    profile->recording.duration = weighing.timeline.end - weighing.timeline.start;
    weighing.thread_by_tid = timeline_threads_by_tid(profile);
    collect_waits(&weighing);
    if (profile->recording.agent_pid)
        trim_stacks(&weighing);
    measure_first_clock(&weighing);
    replace_switches(&weighing);
    note_losses(profile);
}
