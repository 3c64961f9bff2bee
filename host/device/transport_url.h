/* Chooses the kind of transport for a device. */
#pragma once

#include "host/device/transport.h"

/*
 * This may block for as long as a login and a copy take, so create every transport before any
 * device records. Nothing blocks from then until it is destroyed.
 */
struct error *transport_create(const struct transport_options *options, struct transport **out);
