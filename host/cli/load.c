#include "host/cli/load.h"

#include "host/profile/stored.h"
#include "shared/file.h"

struct error *load_profile(const char *path,
                           const struct symbol_options *options __attribute__((unused)),
                           struct profile *out)
{
    AUTO_BUFFER struct buffer contents = {0};
    TRY(file_read(path, UINT32_MAX, &contents));
    return error_prefix(profile_decode(contents.bytes, contents.size, out), "cannot open %s", path);
}
