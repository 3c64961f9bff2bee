/* An agent that calls us. Its links arrive through conversation_adopt(). */
#include "host/device/transport_kinds.h"

static struct error *wait_for_call(struct transport *transport __attribute__((unused)),
                                   unsigned attempt __attribute__((unused)),
                                   const struct link_options *options __attribute__((unused)),
                                   struct link **out __attribute__((unused)))
{
    return error_create("it has not dialled in again");
}

static struct error *explain(struct transport *transport __attribute__((unused)),
                             struct error *error)
{
    return error;
}

static void destroy(struct transport *transport)
{
    free(transport);
}

struct error *dial_in_transport_create(const struct transport_options *options,
                                       struct transport **out)
{
    static const struct transport_ops ops = {wait_for_call, explain, destroy};
    struct transport transport = {
        .ops = &ops, .loop = options->loop, .name = options->device, .can_reconnect = true};
    *out = must_memdup(&transport, sizeof(transport));
    return NULL;
}
