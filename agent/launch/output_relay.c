#include "agent/launch/output_relay.h"

#include <errno.h>

enum { READ_SIZE = 1 << 14, PIPE_MAX_SIZE = 1 << 20 };

struct output_relay {
    uv_poll_t poll;
    int fd, stream;
    struct replay *replay;
    bool ended;
};

static bool pass_on(struct output_relay *relay)
{
    char bytes[READ_SIZE];
    ssize_t size = TEMP_FAILURE_RETRY(read(relay->fd, bytes, sizeof(bytes)));
    if (size <= 0) {
        relay->ended = !size || errno != EAGAIN;
        return false;
    }
    MESSAGE_WRITER(message, MESSAGE_OUTPUT);
    message_put_uint(&message, "stream", relay->stream);
    message_put_bytes(&message, "data", bytes, size);
    replay_add(relay->replay, &message, PRIORITY_SAMPLES);
    return true;
}

static void on_readable(uv_poll_t *poll, int status __attribute__((unused)),
                        int events __attribute__((unused)))
{
    struct output_relay *relay = poll->data;
    pass_on(relay);
    if (relay->ended || replay_is_full(relay->replay))
        uv_poll_stop(poll);
}

void output_relay_resume(struct output_relay *relay)
{
    if (relay && !relay->ended && !uv_is_active((uv_handle_t *)&relay->poll) &&
        !replay_is_full(relay->replay))
        uv_poll_start(&relay->poll, UV_READABLE, on_readable);
}

struct output_relay *output_relay_create(uv_loop_t *loop, int fd, int stream, struct replay *replay)
{
    struct output_relay *relay = must_calloc(1, sizeof(*relay));
    *relay =
        (struct output_relay){.poll.data = relay, .fd = fd, .stream = stream, .replay = replay};
    if (uv_poll_init(loop, &relay->poll, fd)) {
        close(fd);
        free(relay);
        return NULL;
    }
    output_relay_resume(relay);
    return relay;
}

static void on_closed(uv_handle_t *handle)
{
    struct output_relay *relay = handle->data;
    close(relay->fd);
    free(relay);
}

void output_relay_destroy(struct output_relay *relay)
{
    if (!relay)
        return;
    /* Bounded, because a child of the command may go on writing. */
    for (size_t total = 0; total < PIPE_MAX_SIZE && pass_on(relay);)
        total += READ_SIZE;
    uv_close((uv_handle_t *)&relay->poll, on_closed);
}
