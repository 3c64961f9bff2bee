/* This machine's own agent. */
#pragma once

#include "host/device/transport.h"

/* Beside this program, or else on the PATH. The caller frees it. */
char *local_agent_path(void);

/* A transport's `explain`. */
struct error *local_agent_explain(struct transport *transport, struct error *error);
