#include "host/device/transport.h"

#include <errno.h>

#include "host/device/tool.h"

enum { TMPDIR_MAX_LENGTH = 60 };

static const struct {
    const char *scheme;
    struct error *(*create)(const struct transport_options *options, const char *address,
                            struct transport **out);
} kinds[] = {
    {"tcp://", tcp_transport_create},
    {"ssh://", ssh_transport_create},
    {"adb://", adb_transport_create},
};

struct error *transport_create(const struct transport_options *options, struct transport **out)
{
    if (!options->device && options->sudo && (geteuid() || tool_exists("sudo")))
        return sudo_transport_create(options, out);
    if (!options->device)
        return local_transport_create(options, out);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        size_t length = strlen(kinds[i].scheme);
        if (!strncmp(options->device, kinds[i].scheme, length))
            return kinds[i].create(options, options->device + length, out);
    }
    return error_create("\"%s\" is not a device; write ssh://[USER@]HOST[:PORT], adb://[SERIAL] or "
                        "tcp://HOST:PORT",
                        options->device);
}

void transport_destroy(struct transport *transport)
{
    if (transport)
        transport->ops->destroy(transport);
}

struct error *transport_make_folder(char **path)
{
    /* A socket's path must be short, and ssh interprets some characters in it. */
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || strlen(parent) > TMPDIR_MAX_LENGTH || strpbrk(parent, "%$"))
        parent = "/tmp";
    AUTO_FREE char *folder = must_format("%s/farstack-XXXXXX", parent);
    if (!mkdtemp(folder))
        return error_remedy(error_errno(errno, "cannot make a folder in %s", parent),
                            "set TMPDIR to one that is writable");
    *path = TAKE(folder);
    return NULL;
}
