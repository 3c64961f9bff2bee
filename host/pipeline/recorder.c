#include "host/pipeline/recorder.h"

#include "host/tasks/kernel_cache.h"
#include "shared/clock.h"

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
    recorder->options.on_done(recorder->options.context);
}

static void on_resolved(uv_async_t *async)
{
    struct recorder *recorder = async->data;
    follower_join(&recorder->follower);
    recorder->has_profile = !recorder->follower.error;
    keep_first_error(recorder, recorder->has_profile
                                   ? resolve_store(&recorder->follower.profile, &recorder->capture)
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
    AUTO_FREE char *key = message_dup_string(hello->root, "kallsyms");
    recorder->kallsyms = kernel_cache_create(key);
    if (kernel_cache_hit(recorder->kallsyms))
        recorder->options.request->cached_kallsyms = TAKE(key);
}

static struct error *on_started(void *context, const struct message *started)
{
    struct recorder *recorder = context;
    AUTO(string_list_deinit) string_list notices = {0};
    message_get_strings(started->root, "notices", &notices);
    vector_for_each (notice, &notices)
        warning_emit(&recorder->options.notices, "%s", *notice);

    for (struct cursor fact; kernel_cache_next(recorder->kallsyms, &fact);)
        TRY(capture_writer_add(&recorder->capture, BLOCK_FACT, fact.at, cursor_left(&fact)));
    TRY(follower_start(&recorder->follower, &recorder->capture));
    recorder->phase = RECORDER_SAMPLING;
    recorder->start_time = clock_now();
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
        AUTO_FREE char *text = must_format("the recording ended early: %s", error->message);
        MESSAGE_WRITER(notice, "notice");
        message_put_string(&notice, "text", text);
        error_destroy(capture_writer_add_fact(&recorder->capture, &notice));
        error_remedy(error, "what had arrived is in %s", recorder->options.output);
    }
    recorder->phase = RECORDER_RESOLVING;
    follower_finish(&recorder->follower);
}

static struct error *write_request(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    MESSAGE_WRITER(fact, "request");
    message_put_string(&fact, "target", options->target);
    message_put_string(&fact, "url", options->transport.device);
    message_put_bool(&fact, "local", recorder->transport->is_local);
    message_open_array(&fact, "labels");
    for (size_t i = 0; i < options->label_count; i++) {
        AUTO_FREE char *label = must_strdup(options->labels[i]);
        char *value = label;
        message_open_map(&fact, NULL);
        message_put_string(&fact, "key", strsep(&value, "="));
        message_put_string(&fact, "value", value);
        message_close(&fact);
    }
    return capture_writer_add_fact(&recorder->capture, &fact);
}

/* So that a bad --kallsyms or --unwinder is found before the recording, and not after it. */
static struct error *check_pipeline(struct recorder *recorder)
{
    AUTO_PROFILE struct profile profile;
    profile_init(&profile);
    struct pipeline_options options = *recorder->follower.options;
    options.warnings = (struct warning_sink){0};
    AUTO(pipeline_destroy_at) struct pipeline *pipeline = NULL;
    return pipeline_create(&options, recorder->follower.store, &profile, &pipeline);
}

struct error *recorder_begin(struct recorder *recorder, const struct recorder_options *options)
{
    static const struct conversation_handler handler = {on_greeted, on_started, on_fact, on_output,
                                                        on_ended};
    *recorder = (struct recorder){
        .options = *options, .capture = CAPTURE_WRITER_NONE, .resolved.data = recorder};
    struct follower *follower = &recorder->follower;
    follower->options = &recorder->options.resolve.pipeline;
    follower->on_done = notify_resolved;
    follower->context = recorder;

    TRY(transport_create(&options->transport, &recorder->transport));
    struct object_search *search = &recorder->options.resolve.search;
    search->local = recorder->transport->is_local;
    search->fetch = fetcher_fetch;
    search->fetch_context = &recorder->conversation.fetcher;
    TRY(object_store_create(search, &follower->store));
    TRY(check_pipeline(recorder));
    TRY(capture_writer_init(&recorder->capture, options->output));
    TRY(write_request(recorder));

    uv_async_init(options->transport.loop, &recorder->resolved, on_resolved);
    conversation_begin(&recorder->conversation,
                       &(struct conversation_options){recorder->transport, options->request,
                                                      &recorder->capture, options->notices,
                                                      &handler, recorder, NULL});
    return NULL;
}

void recorder_deinit(struct recorder *recorder)
{
    profile_deinit(&recorder->follower.profile);
    if (recorder->follower.store)
        object_store_destroy(recorder->follower.store);
    if (recorder->kallsyms)
        kernel_cache_destroy(recorder->kallsyms);
    capture_writer_deinit(&recorder->capture);
    transport_destroy(recorder->transport);
    error_destroy(recorder->error);
}

void recorder_stop(struct recorder *recorder, int signal)
{
    if (recorder->phase == RECORDER_STARTING && !recorder->conversation.greeted)
        recorder_abandon(recorder);
    else if (recorder->phase < RECORDER_RESOLVING)
        conversation_stop(&recorder->conversation, signal);
}

void recorder_abandon(struct recorder *recorder)
{
    if (recorder->phase != RECORDER_DONE)
        conversation_abandon(&recorder->conversation, error_create("interrupted"));
}
