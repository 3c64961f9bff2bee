/* Holds a "start" message back until the app that it names is running, on the loop's thread. */
#pragma once

#include "shared/link/link.h"

struct app_wait;

/* `start` is a copy of the message. The callee cancels the wait. */
typedef void app_wait_callback(void *context, const struct message *start);

/* NULL if there is nothing to wait for. Otherwise the host is told that the agent is "waiting". */
struct app_wait *app_wait_begin(uv_loop_t *loop, struct link *link, const struct message *start,
                                app_wait_callback *found, void *context);

/* Lets NULL pass. */
void app_wait_cancel(struct app_wait *wait);
