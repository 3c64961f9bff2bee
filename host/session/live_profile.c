#include "host/session/live_profile.h"

#include "host/session/condense.h"
#include "shared/base/clock.h"
#include "shared/perf/kallsyms.h"
#include "shared/wire/kernel_fact.h"

/* Tasks and files that are never sampled pile up too, and no count here shows them. */
static const uint64_t longest_generation = 600 * NS_PER_SECOND;

enum { MAX_FOUNDING_BYTES = 128 << 20 };

/* The stages, and all that they have accumulated. */
struct generation {
    struct object_store *store;
    struct symbolizer *symbolizer;
    struct pipeline *pipeline;
    struct profile profile;
    size_t named; /* frames */
    uint64_t birth;
};

struct kept_fact {
    void *bytes;
    size_t size;
    bool is_founding;
};

struct tick {
    size_t samples;
    uint64_t span;
};

struct live_profile {
    const struct resolve_options *options;
    struct live_limits limits;
    struct capture_source source;
    struct generation current;
    VECTOR(struct kept_fact) facts; /* for the next generation */
    size_t founding_bytes, other_bytes;
    bool knows_kernel;

    struct profile window; /* the samples of `ticks`, then those since */
    VECTOR(struct tick) ticks;
    uint64_t lost;
};

void live_snapshot_destroy(struct live_snapshot *snapshot)
{
    if (snapshot)
        profile_deinit(&snapshot->profile);
    free(snapshot);
}

static void generation_deinit(struct generation *generation)
{
    pipeline_destroy(generation->pipeline);
    symbolizer_destroy(generation->symbolizer);
    profile_deinit(&generation->profile);
    object_store_destroy(generation->store);
    *generation = (struct generation){0};
}

static void feed_fact(struct generation *generation, const struct message *fact)
{
    struct source_sink sink = pipeline_sink(generation->pipeline);
    sink.fact(sink.events.context, fact);
}

static struct error *begin_generation(struct live_profile *live)
{
    struct generation *generation = &live->current;
    generation_deinit(generation);
    struct pipeline_options stages = live->options->pipeline;
    stages.join = false; /* joining needs the whole recording */
    generation->birth = clock_now();
    generation->symbolizer = symbolizer_create(!stages.no_inline);
    profile_init(&generation->profile);
    TRY(object_store_create(&live->options->search, &generation->store));
    TRY(pipeline_create(&stages, generation->store, &generation->profile, &generation->pipeline));
    vector_for_each (kept, &live->facts) {
        AUTO_MESSAGE struct message fact;
        TRY(message_parse(&fact, kept->bytes, kept->size));
        feed_fact(generation, &fact);
    }
    return NULL;
}

struct error *live_profile_create(const struct resolve_options *options, struct live_limits limits,
                                  struct live_profile **out)
{
    struct live_profile *live = must_calloc(1, sizeof(*live));
    live->options = options;
    live->limits = limits;
    capture_source_init(&live->source, &CAPTURE_READER_NONE);
    profile_init(&live->window);
    struct error *error = begin_generation(live);
    if (error)
        live_profile_destroy(live);
    else
        *out = live;
    return error;
}

void live_profile_destroy(struct live_profile *live)
{
    if (!live)
        return;
    generation_deinit(&live->current);
    capture_source_deinit(&live->source);
    vector_for_each (fact, &live->facts)
        free(fact->bytes);
    vector_deinit(&live->facts);
    vector_deinit(&live->ticks);
    profile_deinit(&live->window);
    free(live);
}

/* Facts that every later sample may need, unlike those about one process. */
static bool is_founding(const struct message *fact)
{
    static const char *const types[] = {"hello",  "started",     "address_mask", "image",
                                        "kernel", "kernel_code", "kernel_gone",  "tracepoint"};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (message_is(fact, types[i]))
            return true;
    }
    return kallsyms_is_fact(fact);
}

/* The oldest go first, so that no code is remembered whose going has been forgotten. */
static void forget_old_facts(struct live_profile *live)
{
    size_t kept = 0;
    vector_for_each (fact, &live->facts) {
        if (fact->is_founding || live->other_bytes <= live->limits.fact_bytes / 2) {
            live->facts.items[kept++] = *fact;
        } else {
            live->other_bytes -= sizeof(*fact) + fact->size;
            free(fact->bytes);
        }
    }
    live->facts.count = kept;
    warning_emit(&live->options->pipeline.warnings,
                 "the oldest names of generated code are forgotten, to bound memory; start again "
                 "to get them back");
}

static bool settles_kernel(const struct message *fact)
{
    struct kernel_fact kernel = {0};
    if (kernel_fact_read(fact, &kernel))
        return kernel.access != KALLSYMS_READABLE;
    AUTO(kallsyms_piece_deinit) struct kallsyms_piece piece = {0};
    return kallsyms_piece_read(fact, &piece) && piece.owner == KALLSYMS_OWNER_CORE && piece.last;
}

struct error *live_profile_add_fact(struct live_profile *live, const struct message *fact)
{
    struct kept_fact *kept =
        vector_push(&live->facts, (struct kept_fact){must_memdup(fact->bytes, fact->size),
                                                     fact->size, is_founding(fact)});
    *(kept->is_founding ? &live->founding_bytes : &live->other_bytes) += sizeof(*kept) + kept->size;
    if (live->founding_bytes > MAX_FOUNDING_BYTES)
        return error_create("the device has sent over 128 MiB about its kernel; start again");
    if (live->other_bytes > live->limits.fact_bytes)
        forget_old_facts(live);
    live->knows_kernel = live->knows_kernel || settles_kernel(fact);
    if (kallsyms_is_fact(fact))
        live->current.named = 0; /* a module's symbols may come after its first samples */
    feed_fact(&live->current, fact);
    return NULL;
}

bool live_profile_knows_kernel(const struct live_profile *live)
{
    return live->knows_kernel;
}

static void move_samples_to_window(struct live_profile *live)
{
    struct generation *generation = &live->current;
    struct profile *profile = &generation->profile;
    pipeline_name_from(generation->pipeline, generation->symbolizer, generation->named);
    generation->named = profile->frames.count;
    condense_samples(&live->window, profile, 0);
    profile->samples.count = profile->sched.count = 0;
    vector_for_each (loss, &profile->recording.losses)
        live->lost += loss->count;
    profile->recording.losses.count = 0;
}

static bool is_worn_out(const struct live_profile *live)
{
    const struct profile *profile = &live->current.profile;
    /* A frame comes with its site, its rule and its names, and weighs about as much as 8 nodes. */
    size_t items = profile->stacks.count + 8 * profile->frames.count + profile->locations.count +
                   8 * profile->threads.count;
    return items > live->limits.table_items ||
           clock_now() - live->current.birth > longest_generation;
}

struct error *live_profile_add_chunk(struct live_profile *live, const struct chunk *chunk)
{
    if (!chunk->index && is_worn_out(live)) {
        move_samples_to_window(live);
        TRY(begin_generation(live));
    }
    struct source_sink sink = pipeline_sink(live->current.pipeline);
    capture_source_deliver(&live->source, chunk, &sink.events);
    return NULL;
}

struct live_snapshot *live_profile_tick(struct live_profile *live, uint64_t span)
{
    move_samples_to_window(live);
    struct tick latest = {live->window.samples.count, span};
    vector_for_each (tick, &live->ticks)
        latest.samples -= tick->samples;
    vector_push(&live->ticks, latest);

    struct live_snapshot *snapshot = must_calloc(1, sizeof(*snapshot));
    snapshot->lost = live->lost;
    vector_for_each (tick, &live->ticks)
        snapshot->span += tick->span;
    snapshot->profile = live->window;

    /* Copying leaves behind all that only the expired samples used. */
    size_t expired = 0;
    if (live->ticks.count >= live->limits.ticks) {
        expired = live->ticks.items[0].samples;
        vector_splice(&live->ticks, 0, 1, 0);
    }
    profile_init(&live->window);
    condense_samples(&live->window, &snapshot->profile, expired);
    return snapshot;
}
