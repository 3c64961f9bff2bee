#include "shared/link/link.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "shared/base/clock.h"
#include "shared/link/endpoint.h"
#include "shared/link/tls.h"

enum {
    FRAME_HEADER_SIZE = 12,
    TICK_MS = 1000,
    /* Counted in timer ticks, so that a stall of this process is not blamed on the peer. */
    SILENCE_TICKS = 9,
    QUICK_FAREWELL_MS = 300,
    READ_SIZE = 1 << 15,
    /* What the kernel holds unsent delays more urgent messages, and is wasted by a cut. */
    MAX_UNSENT = 128 << 10,
};

struct link {
    uv_tcp_t socket;
    uv_timer_t timer;
    uv_connect_t connecting;
    uv_shutdown_t shutdown;
    struct link_options options;
    struct tls *tls;
    struct buffer plain, frame;
    struct error *error;
    size_t queued; /* the memory of the writes under way */
    uint64_t received;
    unsigned silent_ticks, open_handles;
    bool is_local, opened, sent_since_tick, closing;
    char input[READ_SIZE];
};

struct write {
    uv_write_t request;
    struct buffer bytes;
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct link *link = handle->data;
    if (--link->open_handles)
        return;
    if (link->options.handler)
        link->options.handler->closed(link->options.context, link, TAKE(link->error));
    error_destroy(link->error);
    tls_destroy(link->tls);
    buffer_deinit(&link->plain);
    buffer_deinit(&link->frame);
    free(link);
}

static void tear_down(struct link *link, struct error *error)
{
    if (link->closing) {
        error_destroy(error);
        return;
    }
    link->closing = true;
    link->error = error;
    uv_close((uv_handle_t *)&link->socket, on_handle_closed);
    uv_close((uv_handle_t *)&link->timer, on_handle_closed);
}

static bool failed(struct link *link, int status)
{
    if (status >= 0)
        return false;
    struct error *error =
        error_create("%s", status == UV_EOF ? "the peer closed the connection" : strerror(-status));
    error->errnum = status == UV_EOF ? ECONNRESET : -status;
    tear_down(link, error);
    return true;
}

static const struct link_handler *handler_of(const struct link *link)
{
    return link->closing ? NULL : link->options.handler;
}

static struct error *as_breach(struct error *error)
{
    if (error)
        error->errnum = EPROTO;
    return error;
}

static void write_destroy(struct link *link, struct write *write)
{
    link->queued -= sizeof(*write) + write->bytes.capacity;
    buffer_deinit(&write->bytes);
    free(write);
}

static void on_written(uv_write_t *request, int status)
{
    struct link *link = request->handle->data;
    write_destroy(link, (struct write *)request);
    if (!failed(link, status) && link->opened && handler_of(link) && handler_of(link)->drained)
        handler_of(link)->drained(link->options.context, link);
}

static void flush(struct link *link)
{
    struct buffer *outgoing = tls_outgoing(link->tls);
    if (!outgoing->size || link->closing)
        return;
    struct write *write = must_calloc(1, sizeof(*write));
    write->bytes = *outgoing;
    *outgoing = (struct buffer){0};
    uv_buf_t bytes = uv_buf_init((char *)write->bytes.bytes, write->bytes.size);
    link->queued += sizeof(*write) + write->bytes.capacity;
    if (failed(link,
               uv_write(&write->request, (uv_stream_t *)&link->socket, &bytes, 1, on_written)))
        write_destroy(link, write);
    else if (link->queued > LINK_MAX_QUEUE)
        tear_down(link, as_breach(error_create("the peer does not read what it asks for; the limit "
                                               "is %d MiB",
                                               LINK_MAX_QUEUE >> 20)));
}

void link_send(struct link *link, uint64_t sequence, const void *bytes, size_t size)
{
    if (link->closing)
        return;
    link->frame.size = 0;
    buffer_put_u32(&link->frame, size);
    buffer_put_u64(&link->frame, sequence);
    buffer_put(&link->frame, bytes, size);
    struct error *error = tls_send(link->tls, link->frame.bytes, link->frame.size);
    if (error)
        tear_down(link, error);
    link->sent_since_tick = true;
    flush(link);
}

void link_send_message(struct link *link, struct message_writer *message)
{
    const struct buffer *bytes = message_finish(message);
    if (bytes->size <= LINK_MAX_MESSAGE)
        link_send(link, 0, bytes->bytes, bytes->size);
    else
        tear_down(link,
                  as_breach(error_create("cannot send a message of %zu bytes; the limit is %d",
                                         bytes->size, LINK_MAX_MESSAGE)));
}

static struct error *deliver_frames(struct link *link)
{
    struct cursor rest = cursor_over(link->plain.bytes, link->plain.size);
    size_t used = 0;
    while (handler_of(link) && cursor_left(&rest) >= FRAME_HEADER_SIZE) {
        uint32_t size = cursor_u32(&rest);
        uint64_t sequence = cursor_u64(&rest);
        if (size > LINK_MAX_MESSAGE)
            return as_breach(error_create("the peer sent a message of %u bytes; the limit is %d",
                                          size, LINK_MAX_MESSAGE));
        const uint8_t *bytes = cursor_take(&rest, size);
        if (!bytes)
            break;
        used = cursor_offset(&rest);
        if (!size)
            continue;
        AUTO_MESSAGE struct message message;
        TRY(as_breach(message_parse(&message, bytes, size)));
        TRY(link->options.handler->received(link->options.context, link, sequence, &message));
    }
    buffer_drop_front(&link->plain, handler_of(link) ? used : link->plain.size);
    return NULL;
}

static struct error *receive(struct link *link, size_t size)
{
    link->received += size;
    struct error *error = tls_receive(link->tls, link->input, size, &link->plain);
    flush(link); /* also sends a TLS alert, which tells the peer why */
    if (error || !tls_peer_key(link->tls))
        return error;
    if (link->options.handler) /* a peer cannot prolong a handshake or a close by sending bytes */
        link->silent_ticks = 0;
    if (!link->opened && handler_of(link)) {
        link->opened = true;
        if (handler_of(link)->opened)
            handler_of(link)->opened(link->options.context, link);
    }
    return deliver_frames(link);
}

static void on_allocate(uv_handle_t *handle, size_t suggested __attribute__((unused)),
                        uv_buf_t *out)
{
    *out = uv_buf_init(((struct link *)handle->data)->input, READ_SIZE);
}

static void beat(struct link *link)
{
    if (link->opened && link->options.handler && !link->sent_since_tick)
        link_send(link, 0, NULL, 0);
    link->sent_since_tick = false;
}

static void on_tick(uv_timer_t *timer);

static void beat_if_link(uv_handle_t *handle, void *unused __attribute__((unused)))
{
    if (handle->type == UV_TIMER && ((uv_timer_t *)handle)->timer_cb == on_tick)
        beat(handle->data);
}

/*
 * libuv runs no timer until it has read every ready socket. With hundreds of sockets on a busy
 * machine, that can take longer than the peers wait for a heartbeat.
 */
static void beat_during_long_turn(uv_loop_t *loop)
{
    if (uv_hrtime() / NS_PER_MS < uv_now(loop) + TICK_MS)
        return;
    uv_update_time(loop);
    uv_walk(loop, beat_if_link, NULL);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *in __attribute__((unused)))
{
    struct link *link = stream->data;
    struct error *error = failed(link, size) ? NULL : receive(link, size);
    if (error)
        tear_down(link, error);
    beat_during_long_turn(stream->loop);
}

static void on_tick(uv_timer_t *timer)
{
    struct link *link = timer->data;
    bool waits_for_ever = link->is_local && link->options.handler;
    if (!waits_for_ever && ++link->silent_ticks >= SILENCE_TICKS) {
        struct error *error = error_create("no answer for %d seconds", SILENCE_TICKS - 1);
        error->errnum = ETIMEDOUT;
        tear_down(link, error);
    } else {
        beat(link);
    }
}

static struct link *link_create(uv_loop_t *loop, bool server, const struct link_options *options)
{
    struct link *link = must_calloc(1, sizeof(*link));
    link->options = *options;
    link->open_handles = 2;
    link->socket.data = link->timer.data = link;
    uv_tcp_init(loop, &link->socket);
    uv_timer_init(loop, &link->timer);
    uv_timer_start(&link->timer, on_tick, TICK_MS, TICK_MS);
    struct error *error = tls_create(server, options->keys, options->key_count, &link->tls);
    if (error)
        tear_down(link, error);
    return link;
}

static void start(struct link *link, int status)
{
    if (link->closing || failed(link, status) ||
        failed(link, uv_read_start((uv_stream_t *)&link->socket, on_allocate, on_read)))
        return;
    /* A Unix socket refuses these, and does not need them. */
    uv_tcp_nodelay(&link->socket, true);
    uv_os_fd_t socket = -1;
    uv_fileno((uv_handle_t *)&link->socket, &socket);
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT}, sizeof(int));
    on_read((uv_stream_t *)&link->socket, 0, NULL);
}

static void on_connected(uv_connect_t *request, int status)
{
    start(request->handle->data, status);
}

struct link *link_connect(uv_loop_t *loop, const struct sockaddr *address,
                          const struct link_options *options)
{
    struct link *link = link_create(loop, false, options);
    if (!link->closing)
        failed(link, uv_tcp_connect(&link->connecting, &link->socket, address, on_connected));
    return link;
}

struct link *link_accept(uv_tcp_t *listener, const struct link_options *options)
{
    struct link *link = link_create(listener->loop, true, options);
    if (!link->closing)
        start(link, uv_accept((uv_stream_t *)listener, (uv_stream_t *)&link->socket));
    return link;
}

struct link *link_adopt(uv_loop_t *loop, int socket, bool server,
                        const struct link_options *options)
{
    struct link *link = link_create(loop, server, options);
    if (!link->closing)
        start(link, uv_tcp_open(&link->socket, socket));
    return link;
}

void link_set_local(struct link *link)
{
    link->is_local = true;
}

void link_hand_over(struct link *link, const struct link_options *options)
{
    link->options.handler = options->handler;
    link->options.context = options->context;
}

char *link_peer_address(const struct link *link)
{
    struct sockaddr_storage address;
    if (link->closing ||
        uv_tcp_getpeername(&link->socket, (struct sockaddr *)&address, &(int){sizeof(address)}))
        return must_strdup("");
    return endpoint_format(&address);
}

size_t link_backlog(const struct link *link)
{
    return link->closing ? SIZE_MAX
                         : uv_stream_get_write_queue_size((const uv_stream_t *)&link->socket);
}

uint64_t link_bytes_received(const struct link *link)
{
    return link->received;
}

const struct key *link_peer_key(const struct link *link)
{
    return tls_peer_key(link->tls);
}

static void on_shutdown(uv_shutdown_t *request, int status)
{
    /* On success, wait for the peer to close. Closing with unread bytes would send a reset. */
    failed(request->handle->data, status);
}

void link_close(struct link *link)
{
    link->options.handler = NULL;
    if (link->closing || !link->opened)
        tear_down(link, NULL);
    else
        failed(link, uv_shutdown(&link->shutdown, (uv_stream_t *)&link->socket, on_shutdown));
}

void link_close_quickly(struct link *link)
{
    link_close(link);
    link->silent_ticks = SILENCE_TICKS;
    if (!link->closing)
        uv_timer_start(&link->timer, on_tick, QUICK_FAREWELL_MS, 0);
}
