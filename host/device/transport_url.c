#include "host/device/transport_url.h"

#include "host/device/android.h"
#include "host/device/transport_kinds.h"
#include "shared/base/affix.h"

static const struct {
    const char *scheme;
    struct error *(*create)(const struct transport_options *options, const char *address,
                            struct transport **out);
} kinds[] = {
    {"tcp://", tcp_transport_create},
    {"ssh://", ssh_transport_create},
    {ANDROID_SCHEME, adb_transport_create},
    {"hdc://", hdc_transport_create},
};

struct error *transport_create(const struct transport_options *options, struct transport **out)
{
    if (options->android_user.is_chosen &&
        !(options->app && options->device && has_prefix(options->device, ANDROID_SCHEME)))
        return error_create("--android-user chooses whose app to profile; give it with --app and "
                            "--device adb://");
    if (options->dials_in)
        return dial_in_transport_create(options, out);
    if (!options->device && options->sudo && (geteuid() || tool_exists("sudo")))
        return sudo_transport_create(options, out);
    if (!options->device)
        return local_transport_create(options, out);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        size_t length = strlen(kinds[i].scheme);
        if (!strncmp(options->device, kinds[i].scheme, length))
            return kinds[i].create(options, options->device + length, out);
    }
    return error_create("\"%s\" is not a device; write ssh://[USER@]HOST[:PORT], adb://[SERIAL], "
                        "hdc://[TARGET] or tcp://HOST:PORT",
                        options->device);
}
