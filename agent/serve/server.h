/* Takes connections from hosts, greets them, and gives each its session. */
#pragma once

#include "agent/serve/session.h"

struct server;

/* Only the first fields of `options` are used: the server is told when a session ends. */
struct server *server_create(const struct session_options *options, const struct key *key);

/* Call this after the loop has ended. Returns the exit status. */
int server_destroy(struct server *server);

/* Serves hosts until it is told to stop. */
struct error *server_listen(struct server *server, const char *endpoint);

/* Connects to a host, and reconnects until it is told to stop. */
struct error *server_connect(struct server *server, const char *endpoint);

/* Serves the one host at the other end of a connected socket. */
struct error *server_adopt(struct server *server, int socket);

/* Like server_listen(), on a bound stream socket of any family, which it takes over. */
struct error *server_listen_on(struct server *server, int listener);

/* Whether a host with the key is connected, or a recording waits for one. */
bool server_is_busy(const struct server *server);
