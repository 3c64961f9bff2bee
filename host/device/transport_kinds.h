/* The ways to reach an agent, each in a file of its own. `address` is what follows the scheme. */
#pragma once

#include "host/device/transport.h"

struct error *local_transport_create(const struct transport_options *options,
                                     struct transport **out);
struct error *tcp_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out);
struct error *ssh_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out);
struct error *adb_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out);
struct error *hdc_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out);
struct error *sudo_transport_create(const struct transport_options *options,
                                    struct transport **out);
struct error *dial_in_transport_create(const struct transport_options *options,
                                       struct transport **out);
