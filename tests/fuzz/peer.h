/*
 * The other end of a link, on a socket pair. TLS is left out, as if the peer had proved its key, so
 * an input meets the link's own framing.
 */
#pragma once

#include <uv.h>

#include "shared/base/buffer.h"
#include "shared/base/cursor.h"

struct peer {
    uv_loop_t loop;
    int socket; /* or -1 */
    size_t heard;
};

void peer_init(struct peer *peer);

/* Hangs up, and runs the loop until nothing is left on it. */
void peer_deinit(struct peer *peer);

/* Hangs up any earlier connection, and returns the product's end of a new one. */
int peer_connect(struct peer *peer);

/* Each lets the loop deal with what was sent. */
void peer_send_bytes(struct peer *peer, struct cursor bytes);
void peer_send_frame(struct peer *peer, uint64_t sequence, struct cursor message);
void peer_hang_up(struct peer *peer);
