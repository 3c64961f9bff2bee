#include "host/session/recorder.h"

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
    conversation_close(&recorder->session.conversation);
    uv_close((uv_handle_t *)&recorder->resolved, NULL);
    recorder->options.on_change(recorder->options.change_context);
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

static struct error *store(void *context, enum block_kind kind, const struct message *message)
{
    return capture_writer_add(&((struct recorder *)context)->capture, kind, message->bytes,
                              message->size);
}

static struct error *list_unsynced(void *context, fd_list *files)
{
    return capture_writer_list_unsynced(&((struct recorder *)context)->capture, files);
}

static struct error *on_started(void *context,
                                const struct message *started __attribute__((unused)))
{
    struct recorder *recorder = context;
    TRY(capture_writer_publish(&recorder->capture, true));
    TRY(follower_start(&recorder->follower, &recorder->capture));
    recorder->phase = RECORDER_SAMPLING;
    recorder->start_time = clock_now();
    recorder->options.on_change(recorder->options.change_context);
    return NULL;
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
    error_remedy(error, "what had arrived is in %s", recorder->options.output);
    recorder->phase = RECORDER_RESOLVING;
    follower_finish(&recorder->follower);
    recorder->options.on_change(recorder->options.change_context);
}

struct error *recorder_init(struct recorder *recorder, const struct recorder_options *options)
{
    static const struct conversation_handler handler = {.started = on_started,
                                                        .store = store,
                                                        .list_unsynced = list_unsynced,
                                                        .output = on_output,
                                                        .ended = on_ended};
    *recorder = (struct recorder){
        .options = *options, .capture = CAPTURE_WRITER_NONE, .resolved.data = recorder};
    struct recording_description *description = &recorder->options.description;
    description->url = options->transport.device;
    description->is_local = !options->transport.device;
    session_init(&recorder->session, &(struct session_options){.transport = options->transport,
                                                               .request = options->request,
                                                               .description = description,
                                                               .warnings = options->notices,
                                                               .handler = &handler,
                                                               .context = recorder});
    struct follower *follower = &recorder->follower;
    follower->options = &recorder->options.resolve.pipeline;
    follower->on_done = notify_resolved;
    follower->context = recorder;

    struct object_search *search = &recorder->options.resolve.search;
    session_offer_files(&recorder->session, search);
    TRY(object_store_create(search, &follower->store));
    return follower_check_options(follower->options, follower->store);
}

void recorder_reach(struct recorder *recorder)
{
    recorder->error = session_reach(&recorder->session);
}

void recorder_begin(struct recorder *recorder)
{
    recorder->error =
        recorder->error ?: capture_writer_init(&recorder->capture, recorder->options.output);
    if (recorder->error) {
        recorder->phase = RECORDER_DONE;
        return;
    }
    uv_async_init(uv_default_loop(), &recorder->resolved, on_resolved);
    session_begin(&recorder->session);
}

void recorder_deinit(struct recorder *recorder)
{
    profile_deinit(&recorder->follower.profile);
    if (recorder->follower.store)
        object_store_destroy(recorder->follower.store);
    capture_writer_deinit(&recorder->capture);
    session_deinit(&recorder->session);
    error_destroy(recorder->error);
}

void recorder_finish(struct recorder *recorder)
{
    if (recorder->phase == RECORDER_STARTING && !recorder->session.conversation.requested)
        recorder_abandon(recorder);
    else if (recorder->phase < RECORDER_RESOLVING)
        conversation_stop(&recorder->session.conversation, SIGTERM);
}

void recorder_stop(struct recorder *recorder, int signal)
{
    if (recorder->phase != RECORDER_DONE)
        conversation_interrupt(&recorder->session.conversation, signal);
}

void recorder_abandon(struct recorder *recorder)
{
    if (recorder->phase != RECORDER_DONE)
        conversation_abandon(&recorder->session.conversation, error_create("interrupted"));
}
