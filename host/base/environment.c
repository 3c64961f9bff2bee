#include "host/base/environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "shared/base/alloc.h"

/* There is one environment in a process. setenv() changes its list, and frees no string. */
static char **original;

void environment_set_private(const char *name, const char *value)
{
    if (!original && environ) {
        size_t count = 0;
        while (environ[count])
            count++;
        original = must_memdup(environ, (count + 1) * sizeof(*environ));
    }
    setenv(name, value, 1);
}

char **environment_for_children(void)
{
    return original ?: environ;
}
