#include "host/base/version.h"

#include <errno.h>
#include <inttypes.h>

struct error *version_refusal(const char *subject, const char *kind, uint64_t found, unsigned known,
                              const char *release)
{
    struct error *error =
        error_create("%s has %s version %" PRIu64 ", and %s " FARSTACK_VERSION " knows up to %u",
                     subject, kind, found, program_invocation_short_name, known);
    error->errnum = EPROTONOSUPPORT;
    return *release ? error_remedy(error, "use farstack %.32s or later", release)
                    : error_remedy(error, "use a later release");
}
