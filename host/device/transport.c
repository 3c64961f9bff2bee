#include "host/device/transport.h"

#include <errno.h>

enum { TMPDIR_MAX_LENGTH = 60 };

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
