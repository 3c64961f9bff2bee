#include "host/views/export.h"

#include "shared/buffer.h"

static const struct export_format formats[] = {
    {"folded", export_folded, true},
    {"perf-script", export_perf_script, false},
    {"html", export_html, false},
};

struct error *export_format_find(const char *name, const struct export_format **out)
{
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (!strcmp(formats[i].name, name)) {
            *out = &formats[i];
            return NULL;
        }
        buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    }
    return error_create("there is no such format; choose from %s", buffer_string(&names));
}
