#include "host/session/errand.h"

#include "host/device/conversation.h"
#include "shared/base/file.h"
#include "shared/signals/stop_signals.h"

struct run {
    struct errand *errand;
    struct conversation conversation;
    struct stop_signals signals;
    struct error *error;
};

static void on_greeted(void *context __attribute__((unused)),
                       const struct message *hello __attribute__((unused)))
{
}

static void on_fact(void *context, const struct message *fact)
{
    struct errand *errand = ((struct run *)context)->errand;
    errand->take(errand->context, fact);
}

static struct error *on_started(void *context, const struct message *started)
{
    conversation_tell_notices(started, &stderr_warnings);
    on_fact(context, started);
    return NULL;
}

static void on_output(void *context, int stream, const void *bytes, size_t size)
{
    struct errand *errand = ((struct run *)context)->errand;
    file_write_all(stream == 1 ? errand->command_output : STDERR_FILENO, bytes, size);
}

static void on_ended(void *context, struct error *error)
{
    struct run *run = context;
    run->error = error;
    conversation_close(&run->conversation);
    stop_signals_close(&run->signals);
}

static void abandon(void *context)
{
    struct run *run = context;
    conversation_abandon(&run->conversation, error_create("interrupted"));
}

static void stop(void *context, int signal)
{
    conversation_interrupt(&((struct run *)context)->conversation, signal);
}

struct error *errand_run(struct errand *errand)
{
    static const struct conversation_handler handler = {.greeted = on_greeted,
                                                        .started = on_started,
                                                        .fact = on_fact,
                                                        .output = on_output,
                                                        .ended = on_ended};
    uv_loop_t *loop = uv_default_loop();
    struct transport_options options =
        device_transport_options(&errand->device, &errand->request, errand->command_output);
    struct transport *transport;
    TRY(transport_create(&options, &transport));
    errand->request.inherit_stdio = !errand->device.device;
    struct run run = {.errand = errand,
                      .signals = {.stop = stop, .abandon = abandon, .context = &run}};
    stop_signals_watch(&run.signals, loop);
    MESSAGE_WRITER(ask, MESSAGE_ASK);
    message_put_string(&ask, "topic", errand->topic);
    conversation_begin(&run.conversation,
                       &(struct conversation_options){.transport = transport,
                                                      .request = &errand->request,
                                                      .warnings = stderr_warnings,
                                                      .handler = &handler,
                                                      .context = &run,
                                                      .question = errand->topic ? &ask : NULL});
    uv_run(loop, UV_RUN_DEFAULT);
    errand->status = run.conversation.totals.timed_out ? 0 : run.conversation.totals.status;
    transport_destroy(transport);
    uv_loop_close(loop);
    return run.error;
}
