#include "host/device/transport.h"

static const struct {
    const char *scheme;
    struct error *(*create)(const struct transport_options *options, const char *address,
                            struct transport **out);
} kinds[] = {
    {"tcp://", tcp_transport_create},
};

struct error *transport_create(const struct transport_options *options, struct transport **out)
{
    if (!options->device)
        return local_transport_create(options, out);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        size_t length = strlen(kinds[i].scheme);
        if (!strncmp(options->device, kinds[i].scheme, length))
            return kinds[i].create(options, options->device + length, out);
    }
    return error_create("\"%s\" is not a device; write tcp://HOST:PORT", options->device);
}

void transport_destroy(struct transport *transport)
{
    if (transport)
        transport->ops->destroy(transport);
}
