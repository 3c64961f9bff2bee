#include "host/lab/device_keys.h"

#include <dirent.h>

#include "host/lab/archive.h"

static struct error *add_key(key_list *keys, const char *path)
{
    struct key key;
    TRY(key_load(path, &key));
    TRY(error_prefix(archive_check_device(key.identity), "cannot use the key %s", path));
    vector_for_each (other, keys) {
        if (!strcmp(other->identity, key.identity))
            return error_create("cannot use the key %s: another is named %s too; give each device "
                                "its own with `farstack keygen --name`",
                                path, key.identity);
    }
    vector_push(keys, key);
    return NULL;
}

static int is_key_name(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && !strcasecmp(dot, ".key");
}

struct error *device_keys_add(key_list *keys, const char *path)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_key_name, alphasort);
    if (count < 0)
        return add_key(keys, path);
    struct error *error =
        count ? NULL
              : error_create("%s holds no *.key file; make one with `farstack keygen`", path);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = must_format("%s/%s", path, entries[i]->d_name);
        free(entries[i]);
        error = error ?: add_key(keys, file);
    }
    return error;
}
