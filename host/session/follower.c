#include "host/session/follower.h"

#include <poll.h>

enum { IDLE_MS = 20 };

static void count_samples(struct follower *follower, struct profile *provisional)
{
    uint64_t whole = 0;
    samples_for_each (sample, &provisional->samples)
        whole += !stack_end_is_cut(sample->end);
    follower->unwound += provisional->samples.count;
    follower->whole += whole;
    row_list_clear(&provisional->samples);
    row_list_clear(&provisional->sched);
}

static struct error *follow(struct follower *follower)
{
    AUTO_PROFILE struct profile provisional;
    profile_init(&provisional);
    AUTO(pipeline_destroy_at) struct pipeline *pipeline = NULL;
    TRY(pipeline_create(&(struct pipeline_options){0}, follower->store, &provisional, &pipeline));
    struct source_sink sink = pipeline_sink(pipeline);
    while (!follower->capture_is_whole) {
        if (capture_source_step(&follower->source, &sink))
            count_samples(follower, &provisional);
        else
            poll(NULL, 0, IDLE_MS);
    }
    return NULL;
}

static void *run(void *context)
{
    struct follower *follower = context;
    follower->error = follow(follower);
    if (!follower->error)
        follower->error = resolve_source(&follower->source, follower->options, follower->store,
                                         &follower->profile);
    follower->on_done(follower->context);
    return NULL;
}

struct error *follower_check_options(const struct pipeline_options *options,
                                     struct object_store *store)
{
    AUTO_PROFILE struct profile profile;
    profile_init(&profile);
    struct pipeline_options quiet = *options;
    quiet.warnings = (struct warning_sink){0};
    AUTO(pipeline_destroy_at) struct pipeline *pipeline = NULL;
    return pipeline_create(&quiet, store, &profile, &pipeline);
}

struct error *follower_start(struct follower *follower, const struct capture_writer *capture)
{
    AUTO(capture_reader_deinit) struct capture_reader reader;
    TRY(capture_reader_share(&reader, capture->fd, capture->path));
    capture_source_init(&follower->source, &reader);
    int failure = pthread_create(&follower->thread, NULL, run, follower);
    if (!failure)
        return NULL;
    capture_source_deinit(&follower->source);
    return error_errno(failure, "cannot start a thread");
}

void follower_finish(struct follower *follower)
{
    follower->capture_is_whole = true;
}

void follower_join(struct follower *follower)
{
    pthread_join(follower->thread, NULL);
    capture_source_deinit(&follower->source);
}
