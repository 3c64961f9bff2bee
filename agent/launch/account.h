/* Who a command runs as. A static program has no NSS, so only the files themselves are read. */
#pragma once

#include <sys/types.h>

#include "shared/base/error.h"
#include "shared/base/vector.h"

struct account {
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
    char *name, *home; /* NULL for a number that has no entry */
};

/*
 * `text` is USER or USER:GROUP, each a name or a number. A number that has no entry gets the group
 * of the same number, as Android's users do. `folder` holds passwd and group.
 */
struct error *account_init(struct account *account, const char *folder, const char *text);
void account_deinit(struct account *account);
