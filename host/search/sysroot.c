#include "host/search/sysroot.h"

#include <errno.h>
#include <limits.h>

#include "shared/base/affix.h"
#include "shared/base/buffer.h"

/* The limit that Linux has. */
enum { LINKS_MAX = 40 };

static void drop_last_component(struct buffer *path, size_t root_length)
{
    while (path->size > root_length && path->bytes[--path->size] != '/')
        continue;
}

char *sysroot_resolve(const char *root, const char *path)
{
    AUTO_BUFFER struct buffer done = {0};
    size_t root_length = strlen(root);
    while (root_length && root[root_length - 1] == '/')
        root_length--;
    buffer_put(&done, root, root_length);

    AUTO_FREE char *pending = must_strdup(path);
    char *rest = pending;
    for (int links = 0; rest;) {
        const char *component = strsep(&rest, "/");
        if (!strcmp(component, ".."))
            drop_last_component(&done, root_length);
        if (!component[0] || !strcmp(component, ".") || !strcmp(component, ".."))
            continue;

        buffer_printf(&done, "/%s", component);
        char target[PATH_MAX];
        ssize_t length = readlink(buffer_string(&done), target, sizeof(target));
        if (length < 0 && errno == EINVAL)
            continue;
        if (length <= 0 || ++links > LINKS_MAX)
            return NULL;
        if (target[0] == '/')
            done.size = root_length;
        drop_last_component(&done, root_length);
        rest = must_format("%.*s/%s", (int)length, target, rest ?: "");
        free(pending);
        pending = rest;
    }
    return must_strdup(buffer_string(&done));
}

char *sysroot_usr_twin(const char *path)
{
    return has_prefix(path, "/usr/") ? must_strdup(path + strlen("/usr"))
                                     : must_format("/usr%s", path);
}
