#include "host/session/recorder.h"

#include "host/pipeline/recording_facts.h"
#include "host/tasks/kernel_cache.h"
#include "shared/base/clock.h"

static void keep_first_error(struct recorder *recorder, struct error *error)
{
    if (recorder->error)
        error_destroy(error);
    else
        recorder->error = error;
}

static void become_done(struct recorder *recorder)
{
    recorder->phase = RECORDER_DONE;
    conversation_close(&recorder->conversation);
    uv_close((uv_handle_t *)&recorder->resolved, NULL);
    recorder->options.on_change(recorder->options.context);
}

static void on_resolved(uv_async_t *async)
{
    struct recorder *recorder = async->data;
    follower_join(&recorder->follower);
    recorder->has_profile = !recorder->follower.error;
    keep_first_error(recorder, recorder->has_profile ? resolve_store(&recorder->follower.profile, 0,
                                                                     &recorder->capture)
                                                     : TAKE(recorder->follower.error));
    become_done(recorder);
}

static void notify_resolved(void *context)
{
    uv_async_send(&((struct recorder *)context)->resolved);
}

static void on_greeted(void *context, const struct message *hello)
{
    struct recorder *recorder = context;
    recorder->kallsyms = kernel_cache_greet(hello, &recorder->request.cached_kallsyms);
}

static struct error *on_started(void *context, const struct message *started)
{
    struct recorder *recorder = context;
    conversation_tell_notices(started, &recorder->options.notices);

    for (struct cursor fact; kernel_cache_next(recorder->kallsyms, &fact);)
        TRY(capture_writer_add(&recorder->capture, BLOCK_FACT, fact.at, cursor_left(&fact)));
    TRY(follower_start(&recorder->follower, &recorder->capture));
    recorder->phase = RECORDER_SAMPLING;
    recorder->start_time = clock_now();
    recorder->options.on_change(recorder->options.context);
    return NULL;
}

static void on_fact(void *context, const struct message *fact)
{
    kernel_cache_add_fact(((struct recorder *)context)->kallsyms, fact);
}

static void on_output(void *context, int stream, const void *bytes, size_t size)
{
    struct recorder *recorder = context;
    recorder->options.on_output(recorder->options.context, stream, bytes, size);
}

static void on_ended(void *context, struct error *error)
{
    struct recorder *recorder = context;
    keep_first_error(recorder, error);
    if (recorder->phase == RECORDER_STARTING) {
        become_done(recorder);
        return;
    }
    if (error) {
        MESSAGE_WRITER(notice, MESSAGE_NOTICE);
        recording_facts_ended_early(error, &notice);
        error_destroy(capture_writer_add_fact(&recorder->capture, &notice));
        error_remedy(error, "what had arrived is in %s", recorder->options.output);
    }
    recorder->phase = RECORDER_RESOLVING;
    follower_finish(&recorder->follower);
    recorder->options.on_change(recorder->options.context);
}

static struct error *open_capture(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    TRY(capture_writer_init(&recorder->capture, options->output));
    MESSAGE_WRITER(fact, MESSAGE_REQUEST);
    recording_facts_describe(&(struct recording_description){options->target,
                                                             options->transport.device,
                                                             recorder->transport->is_local,
                                                             options->labels, options->label_count},
                             &fact);
    return capture_writer_add_fact(&recorder->capture, &fact);
}

struct error *recorder_init(struct recorder *recorder, const struct recorder_options *options)
{
    *recorder = (struct recorder){.options = *options,
                                  .request = *options->request,
                                  .capture = CAPTURE_WRITER_NONE,
                                  .resolved.data = recorder};
    struct follower *follower = &recorder->follower;
    follower->options = &recorder->options.resolve.pipeline;
    follower->on_done = notify_resolved;
    follower->context = recorder;

    struct object_search *search = &recorder->options.resolve.search;
    search->local = !options->transport.device;
    search->fetch = fetcher_fetch;
    search->fetch_context = &recorder->conversation.fetcher;
    TRY(object_store_create(search, &follower->store));
    return follower_check_options(follower->options, follower->store);
}

void recorder_reach(struct recorder *recorder)
{
    recorder->error = transport_create(&recorder->options.transport, &recorder->transport);
}

void recorder_begin(struct recorder *recorder)
{
    static const struct conversation_handler handler = {on_greeted, on_started, on_fact, on_output,
                                                        on_ended};
    const struct recorder_options *options = &recorder->options;
    recorder->error = recorder->error ?: open_capture(recorder);
    if (recorder->error) {
        recorder->phase = RECORDER_DONE;
        return;
    }
    uv_async_init(options->transport.loop, &recorder->resolved, on_resolved);
    conversation_begin(&recorder->conversation,
                       &(struct conversation_options){.transport = recorder->transport,
                                                      .request = &recorder->request,
                                                      .capture = &recorder->capture,
                                                      .warnings = options->notices,
                                                      .handler = &handler,
                                                      .context = recorder});
}

void recorder_deinit(struct recorder *recorder)
{
    profile_deinit(&recorder->follower.profile);
    if (recorder->follower.store)
        object_store_destroy(recorder->follower.store);
    if (recorder->kallsyms)
        kernel_cache_destroy(recorder->kallsyms);
    capture_writer_deinit(&recorder->capture);
    free(recorder->request.cached_kallsyms);
    transport_destroy(recorder->transport);
    error_destroy(recorder->error);
}

void recorder_finish(struct recorder *recorder)
{
    if (recorder->phase == RECORDER_STARTING && !recorder->conversation.requested)
        recorder_abandon(recorder);
    else if (recorder->phase < RECORDER_RESOLVING)
        conversation_stop(&recorder->conversation, SIGTERM);
}

void recorder_stop(struct recorder *recorder, int signal)
{
    if (recorder->phase != RECORDER_DONE)
        conversation_interrupt(&recorder->conversation, signal);
}

void recorder_abandon(struct recorder *recorder)
{
    if (recorder->phase != RECORDER_DONE)
        conversation_abandon(&recorder->conversation, error_create("interrupted"));
}
