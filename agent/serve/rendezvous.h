/*
 * The local address at which a host meets an agent that it started for one run. A place is a TCP
 * port on the loopback, "@NAME" for an abstract Unix socket, or a Unix socket's absolute path.
 */
#pragma once

#include "shared/base/error.h"

/* A free port, unless `abstract` is set or the network is forbidden. The caller frees `*place`. */
struct error *rendezvous_listen(bool abstract, int *listener, char **place);

struct error *rendezvous_connect(const char *place, int *connected);

/* Copies between the standard streams and the place, until either ends. */
struct error *rendezvous_relay(const char *place);
