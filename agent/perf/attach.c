#include "agent/perf/attach.h"

#include <errno.h>
#include <sys/param.h>

#include "agent/perf/witness.h"
#include "agent/system/proc.h"
#include "shared/base/clock.h"

/* A listing of /proc can skip a thread when another ends in the middle of it. */
enum { QUIET_LISTINGS = 8, PAUSE_US = 100 };

static const uint64_t time_limit = 5 * NS_PER_SECOND;
/* How long a thread that waits for a CPU, a lock or a disk is given to show that it has run. */
static const uint64_t patience = NS_PER_SECOND;

#define NEVER UINT64_MAX

/* A child that may have been cloned while its parent's set was being opened. */
struct suspect {
    uint32_t tid;
    uint64_t born;
    bool has_had_time, is_cleared;
};

enum { HEIR_LIVING = 1, HEIR_EXITED };

/* The events that were opened on one thread. */
struct set {
    uint32_t tid;
    enum { SET_CLOSED, SET_DOUBTFUL, SET_SOUND } state;
    descriptor_list before, events, after;
    uint64_t opened;
    uint64_t sealed; /* by then its thread had finished any clone that began before `opened` */
    VECTOR(struct suspect) suspects;
    struct table heirs; /* the threads that descend from its own, and may have inherited it */
};

struct attach {
    const struct attach_options *options;
    struct witnesses witnesses;
    VECTOR(struct set) sets;
    struct table own; /* for a tid, 1 + the index of the set that it was given */
    struct table ended;
    bool has_lost_records;
};

static void close_set(struct set *set)
{
    descriptor_list_deinit(&set->events);
    descriptor_list_deinit(&set->before);
    descriptor_list_deinit(&set->after);
    vector_deinit(&set->suspects);
    table_deinit(&set->heirs);
    set->state = SET_CLOSED;
}

static void attach_deinit(struct attach *attach)
{
    vector_for_each (set, &attach->sets)
        close_set(set);
    vector_deinit(&attach->sets);
    witnesses_deinit(&attach->witnesses);
    table_deinit(&attach->own);
    table_deinit(&attach->ended);
}

static bool has_own_set(const struct attach *attach, uint32_t tid)
{
    size_t number = table_get(&attach->own, tid);
    return number && attach->sets.items[number - 1].state != SET_CLOSED;
}

static void hear_own_thread(struct set *set, const struct testimony *record, bool is_after)
{
    if (record->child && record->time <= set->sealed && set->state == SET_DOUBTFUL)
        vector_push(&set->suspects, (struct suspect){.tid = record->child, .born = record->time});
    if (is_after && (record->type == EVENT_FORK || record->type == EVENT_SAMPLE))
        set->sealed = MIN(set->sealed, record->time);
}

static void hear_heir(struct set *set, const struct testimony *record, bool is_after)
{
    vector_for_each (suspect, &set->suspects)
        suspect->is_cleared |= is_after && suspect->tid == record->tid;
    if (record->type == EVENT_EXIT)
        table_put(&set->heirs, record->tid, HEIR_EXITED);
}

static void read_records(struct attach *attach)
{
    AUTO_VECTOR testimony_list records = {0};
    attach->has_lost_records |= !witnesses_read(&attach->witnesses, &records);
    vector_for_each (record, &records) {
        struct set *set = &attach->sets.items[record->label / 2];
        if (set->state == SET_CLOSED || record->type == EVENT_LOSS)
            continue;
        /* A thread whose start went unreported has the first witness on some CPUs, and no more. */
        if (table_get(&set->heirs, record->tid))
            hear_heir(set, record, record->label % 2);
        else if (record->tid == set->tid)
            hear_own_thread(set, record, record->label % 2);
        else
            continue;
        if (record->child)
            table_put(&set->heirs, record->child, HEIR_LIVING);
    }
}

static struct error *open_events(struct attach *attach, struct set *set, bool with_witnesses)
{
    uint32_t label = (set - attach->sets.items) * 2;
    if (with_witnesses)
        TRY(witnesses_open(&attach->witnesses, set->tid, WITNESS_FORKS, label, &set->before));
    TRY(attach->options->open(attach->options->context, set->tid, &set->events));
    if (with_witnesses)
        TRY(witnesses_open(&attach->witnesses, set->tid, WITNESS_ACTIVITY, label + 1, &set->after));
    return NULL;
}

/* No part of clone(2) sleeps interruptibly. */
static bool may_be_cloning(char state)
{
    return state == 'R' || state == 'D';
}

/* Most threads sleep through it all, and need no witnesses unless a new thread turns up. */
static struct error *open_set(struct attach *attach, uint32_t tid, bool with_witnesses)
{
    struct set *set = vector_push(&attach->sets,
                                  (struct set){.tid = tid, .state = SET_DOUBTFUL, .sealed = NEVER});
    table_put(&attach->own, tid, attach->sets.count);
    struct error *error = open_events(attach, set, with_witnesses);
    set->opened = clock_now();
    if (error && error->errnum == ESRCH) {
        error_destroy(TAKE(error));
        close_set(set);
        table_put(&attach->ended, tid, true);
    } else if (!with_witnesses && may_be_cloning(proc_thread_state(tid))) {
        close_set(set);
    } else if (!with_witnesses) {
        set->state = SET_SOUND;
    }
    read_records(attach);
    return error;
}

static bool has_had_time(uint32_t tid, uint64_t since)
{
    return !may_be_cloning(proc_thread_state(tid)) || clock_now() - since > patience;
}

static void look_at_threads(struct set *set)
{
    if (set->sealed == NEVER && has_had_time(set->tid, set->opened))
        set->sealed = clock_now();
    vector_for_each (suspect, &set->suspects)
        suspect->has_had_time = has_had_time(suspect->tid, suspect->born);
}

/* All records from before `horizon` have been read. */
static void judge(struct set *set, uint64_t horizon)
{
    size_t kept = 0;
    vector_for_each (suspect, &set->suspects) {
        if (suspect->is_cleared)
            continue;
        if (suspect->has_had_time) {
            close_set(set);
            return;
        }
        set->suspects.items[kept++] = *suspect;
    }
    set->suspects.count = kept;
    if (kept || set->sealed > horizon)
        return;
    set->state = SET_SOUND;
    descriptor_list_deinit(&set->after);
}

/* Their numbers may soon be those of other threads. */
static void forget_exited_heirs(struct set *set)
{
    AUTO_VECTOR id_list exited = {0};
    table_for_each (entry, &set->heirs) {
        if (entry->value == HEIR_EXITED)
            vector_push(&exited, entry->key);
    }
    vector_for_each (tid, &exited)
        table_remove(&set->heirs, *tid);
}

/* Lists the threads that have no events. True if every set that is still open is sound. */
static bool review(struct attach *attach, id_list *bare)
{
    vector_for_each (set, &attach->sets) {
        forget_exited_heirs(set);
        if (set->state == SET_DOUBTFUL)
            look_at_threads(set);
    }
    uint64_t horizon = clock_now();
    AUTO_VECTOR id_list present = {0};
    vector_for_each (pid, &attach->options->target->pids)
        proc_list_threads(*pid, &present);
    id_list_normalize(&present);
    read_records(attach);

    bool all_sound = true;
    AUTO(table_deinit) struct table heirs = {0}; /* of the sets so far; an ancestor's comes first */
    vector_for_each (set, &attach->sets) {
        /* A thread is in /proc before its fork is reported, and may have got its own meanwhile. */
        if (attach->has_lost_records || table_get(&heirs, set->tid))
            close_set(set);
        if (set->state == SET_DOUBTFUL)
            judge(set, horizon);
        all_sound &= set->state != SET_DOUBTFUL;
        table_for_each (entry, &set->heirs)
            table_put(&heirs, entry->key, true);
    }
    attach->has_lost_records = false;
    vector_for_each (tid, &present) {
        if (!has_own_set(attach, *tid) && !table_get(&attach->ended, *tid) &&
            !table_get(&heirs, *tid))
            vector_push(bare, *tid);
    }
    return all_sound;
}

/* A thread that no witness has reported may have inherited any set that has none. */
static void close_unwitnessed(struct attach *attach)
{
    vector_for_each (set, &attach->sets) {
        if (!set->before.count)
            close_set(set);
    }
}

static struct error *run(struct attach *attach, bool *is_whole)
{
    vector_for_each (tid, &attach->options->target->tids)
        TRY(open_set(attach, *tid, false));
    uint64_t deadline = clock_now() + time_limit;
    bool has_unwitnessed = true;
    for (int quiet = 0; !(*is_whole = quiet == QUIET_LISTINGS) && clock_now() < deadline;) {
        if (attach->options->meanwhile)
            attach->options->meanwhile(attach->options->meanwhile_context);
        AUTO_VECTOR id_list bare = {0};
        quiet = review(attach, &bare) && !bare.count ? quiet + 1 : 0;
        bool has_stranger = false;
        vector_for_each (tid, &bare)
            has_stranger |= !table_get(&attach->own, *tid);
        if (has_stranger && has_unwitnessed) {
            close_unwitnessed(attach);
            has_unwitnessed = false;
            continue;
        }
        /* The newest thread is the likeliest to end soon. */
        for (size_t i = bare.count; i--;)
            TRY(open_set(attach, bare.items[i], true));
        if (!quiet)
            usleep(PAUSE_US);
    }
    return NULL;
}

struct error *attach_to_threads(const struct attach_options *options, descriptor_list *out,
                                bool *is_whole)
{
    AUTO(attach_deinit)
    struct attach attach = {.options = options, .witnesses.cpus = &options->target->all_cpus};
    TRY(run(&attach, is_whole));
    vector_for_each (set, &attach.sets) {
        vector_for_each (descriptor, &set->events)
            vector_push(out, *descriptor);
        set->events.count = 0;
    }
    return NULL;
}
