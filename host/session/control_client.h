/* The script's end of a control socket. */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"

/*
 * Sends a line, given without its newline, and waits for the answer until `deadline` on
 * clock_now(). With "wait", the socket need not exist yet.
 */
struct error *control_client_send(const char *path, const char *line, uint64_t deadline);
