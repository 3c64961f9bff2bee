/* An agent that is already listening. */
#include <errno.h>
#include <netdb.h>

#include "host/device/transport_kinds.h"
#include "shared/link/endpoint.h"

struct tcp_transport {
    struct transport base;
    struct addrinfo *addresses;
    int port;
};

static struct error *tcp_connect(struct transport *transport, unsigned attempt,
                                 const struct link_options *options, struct link **out)
{
    const struct addrinfo *address = ((struct tcp_transport *)transport)->addresses;
    for (unsigned i = attempt % transport->routes; i; i--)
        address = address->ai_next;
    *out = link_connect(transport->loop, address->ai_addr, options);
    return NULL;
}

static struct error *tcp_explain(struct transport *transport, struct error *error)
{
    if (error->errnum == EKEYREJECTED)
        return error_remedy(error, "give --key-file the same key that the agent was started with");
    return error_remedy(error,
                        "check the address, and that `farstack-agent --listen 0.0.0.0:%d "
                        "--key-file KEY` runs on the device",
                        ((struct tcp_transport *)transport)->port);
}

static void tcp_destroy(struct transport *transport)
{
    freeaddrinfo(((struct tcp_transport *)transport)->addresses);
    free(transport);
}

struct error *tcp_transport_create(const struct transport_options *options, const char *address,
                                   struct transport **out)
{
    static const struct transport_ops ops = {tcp_connect, tcp_explain, tcp_destroy};
    struct tcp_transport tcp = {
        .base = {
            .ops = &ops, .loop = options->loop, .name = options->device, .can_reconnect = true}};
    AUTO_FREE char *host = NULL;
    TRY(endpoint_parse(address, 0, &host, &tcp.port));
    if (options->sudo)
        return error_create(
            "--sudo cannot act on %s, whose agent runs already; start that agent as "
            "root",
            options->device);
    if (!options->key_file)
        return error_create("%s needs a key; give --key-file the one that its agent was started "
                            "with",
                            options->device);
    TRY(key_load(options->key_file, &tcp.base.key));

    AUTO_FREE char *service = must_format("%d", tcp.port);
    int failure =
        getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &tcp.addresses);
    if (failure)
        return error_create("cannot find %s: %s; check the name, or give its address", host,
                            gai_strerror(failure));
    for (const struct addrinfo *each = tcp.addresses; each; each = each->ai_next)
        tcp.base.routes++;
    *out = must_memdup(&tcp, sizeof(tcp));
    return NULL;
}
