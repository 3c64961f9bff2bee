#include "tests/fuzz/peer.h"

#include <sys/socket.h>

#include "shared/link/tls.h"
#include "tests/fuzz/fuzz.h"

struct tls {
    const struct key *key;
    struct buffer outgoing;
};

STAND_IN(struct error *, tls_create, bool server, const struct key *keys, size_t count,
         struct tls **out)
{
    (void)server, (void)count;
    *out = must_memdup(&(struct tls){.key = keys}, sizeof(struct tls));
    return NULL;
}

STAND_IN(void, tls_destroy, struct tls *tls)
{
    buffer_deinit(&tls->outgoing);
    free(tls);
}

STAND_IN(struct error *, tls_receive, struct tls *tls, const void *bytes, size_t size,
         struct buffer *plain)
{
    (void)tls;
    buffer_put(plain, bytes, size);
    return NULL;
}

STAND_IN(struct error *, tls_send, struct tls *tls, const void *bytes, size_t size)
{
    buffer_put(&tls->outgoing, bytes, size);
    return NULL;
}

STAND_IN(const struct key *, tls_peer_key, const struct tls *tls)
{
    return tls->key;
}

STAND_IN(struct buffer *, tls_outgoing, struct tls *tls)
{
    return &tls->outgoing;
}

void peer_init(struct peer *peer)
{
    *peer = (struct peer){.socket = -1};
    signal(SIGPIPE, SIG_IGN);
    REQUIRE(!uv_loop_init(&peer->loop));
}

void peer_deinit(struct peer *peer)
{
    close_at(&peer->socket);
    uv_run(&peer->loop, UV_RUN_DEFAULT);
    REQUIRE(!uv_loop_close(&peer->loop));
}

int peer_connect(struct peer *peer)
{
    int ends[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends));
    close_at(&peer->socket);
    peer->socket = ends[0];
    return ends[1];
}

static void settle(struct peer *peer)
{
    uv_run(&peer->loop, UV_RUN_NOWAIT);
    char answers[4096];
    for (ssize_t size; (size = read(peer->socket, answers, sizeof(answers))) > 0;)
        peer->heard += size;
}

void peer_send_bytes(struct peer *peer, struct cursor bytes)
{
    send(peer->socket, bytes.at, cursor_left(&bytes), 0);
    settle(peer);
}

void peer_send_frame(struct peer *peer, uint64_t sequence, struct cursor message)
{
    AUTO_BUFFER struct buffer frame = {0};
    buffer_put_u32(&frame, cursor_left(&message));
    buffer_put_u64(&frame, sequence);
    buffer_put(&frame, message.at, cursor_left(&message));
    peer_send_bytes(peer, cursor_over(frame.bytes, frame.size));
}

void peer_hang_up(struct peer *peer)
{
    close_at(&peer->socket);
    settle(peer);
}
