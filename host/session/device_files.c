#include "host/session/device_files.h"

#include "host/session/session.h"
#include "shared/base/clock.h"

enum { PATIENCE_SECONDS = 30 };

struct device_files {
    struct session session;
    uv_thread_t thread;
    uv_async_t wants_kernel, wants_end;
    uv_sem_t started, ended;
    struct error *error;

    /* Only the loop's thread uses these until it has ended the session. */
    VECTOR(struct buffer) facts;
    bool has_started;
};

/* Cached kallsyms arrive here too, before anyone has asked. */
static struct error *on_store(void *context, enum block_kind kind __attribute__((unused)),
                              const struct message *fact)
{
    enum { MAX_FACTS = 1 << 14 };
    struct device_files *files = context;
    if (files->facts.count == MAX_FACTS)
        return error_create("the agent sent more facts than any kernel has");
    if (fact->type == MESSAGE_KERNEL || fact->type == MESSAGE_KALLSYMS ||
        fact->type == MESSAGE_KERNEL_CODE)
        buffer_put(vector_push(&files->facts, (struct buffer){0}), fact->bytes, fact->size);
    return NULL;
}

static struct error *on_started(void *context,
                                const struct message *started __attribute__((unused)))
{
    struct device_files *files = context;
    fetcher_set_patience(&files->session.conversation.fetcher, FETCH_PATIENCE_MS);
    files->has_started = true;
    uv_sem_post(&files->started);
    return NULL;
}

static void on_output(void *context __attribute__((unused)), int stream __attribute__((unused)),
                      const void *bytes __attribute__((unused)),
                      size_t size __attribute__((unused)))
{
}

static void on_ended(void *context, struct error *error)
{
    struct device_files *files = context;
    if (!files->has_started) {
        files->error = error ?: error_create("the agent ended the session before it began");
        uv_sem_post(&files->started);
    } else if (error) {
        warning_emit(&files->session.options.warnings, "%s", error->message);
        error_destroy(error);
    }
    uv_sem_post(&files->ended);
}

static void on_wants_kernel(uv_async_t *async)
{
    conversation_stop(&((struct device_files *)async->data)->session.conversation, 0);
}

static void on_wants_end(uv_async_t *async)
{
    struct device_files *files = async->data;
    conversation_close(&files->session.conversation);
    uv_close((uv_handle_t *)&files->wants_kernel, NULL);
    uv_close((uv_handle_t *)&files->wants_end, NULL);
}

static void run_loop(void *context)
{
    session_begin(&((struct device_files *)context)->session);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static void release(struct device_files *files)
{
    session_deinit(&files->session);
    uv_loop_close(uv_default_loop());
    vector_for_each (fact, &files->facts)
        buffer_deinit(fact);
    vector_deinit(&files->facts);
    uv_sem_destroy(&files->started);
    uv_sem_destroy(&files->ended);
    free(files);
}

struct error *device_files_create(const struct transport_options *device,
                                  struct object_search *search, struct device_files **out)
{
    static const struct conversation_handler handler = {
        .started = on_started, .store = on_store, .output = on_output, .ended = on_ended};
    static const struct record_request request = {.files_only = true,
                                                  .patience = PATIENCE_SECONDS * NS_PER_SECOND};
    struct device_files *files = must_calloc(1, sizeof(*files));
    uv_sem_init(&files->started, 0);
    uv_sem_init(&files->ended, 0);
    session_init(&files->session, &(struct session_options){.transport = *device,
                                                            .request = &request,
                                                            .warnings = search->warnings,
                                                            .handler = &handler,
                                                            .context = files});
    struct error *error = session_reach(&files->session);
    if (error) {
        release(files);
        return error;
    }
    files->wants_kernel.data = files->wants_end.data = files;
    uv_async_init(uv_default_loop(), &files->wants_kernel, on_wants_kernel);
    uv_async_init(uv_default_loop(), &files->wants_end, on_wants_end);
    if (uv_thread_create(&files->thread, run_loop, files))
        return error_create("cannot start a thread");
    uv_sem_wait(&files->started);
    if ((error = files->error)) {
        device_files_destroy(files);
        return error;
    }
    session_offer_files(&files->session, search);
    search->identify = fetcher_identify;
    *out = files;
    return NULL;
}

void device_files_destroy(struct device_files *files)
{
    if (!files)
        return;
    uv_async_send(&files->wants_end);
    uv_thread_join(&files->thread);
    release(files);
}

void device_files_ask_kernel(void *context, void (*take)(void *taker, const struct message *fact),
                             void *taker)
{
    struct device_files *files = context;
    uv_async_send(&files->wants_kernel);
    uv_sem_wait(&files->ended);
    vector_for_each (bytes, &files->facts) {
        AUTO_MESSAGE struct message fact;
        AUTO_ERROR struct error *error = message_parse(&fact, bytes->bytes, bytes->size);
        if (!error)
            take(taker, &fact);
    }
}
