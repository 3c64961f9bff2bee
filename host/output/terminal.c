#include "host/output/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

static bool locale_is_utf8(void)
{
    const char *name = *setting("LC_ALL") ? "LC_ALL" : *setting("LC_CTYPE") ? "LC_CTYPE" : "LANG";
    return strcasestr(setting(name), "utf-8") || strcasestr(setting(name), "utf8");
}

struct terminal terminal_probe(FILE *stream)
{
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size))
        return (struct terminal){0};
    long columns = strtol(setting("COLUMNS"), NULL, 10);
    return (struct terminal){
        .width = columns > 0 ? columns : size.ws_col,
        .color = !*setting("NO_COLOR") && strcmp(setting("TERM"), "dumb") != 0,
        .unicode = locale_is_utf8(),
    };
}

void terminal_print(const struct terminal *terminal, enum style style, const char *text, FILE *out)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1",  [STYLE_DIM] = "2",     [STYLE_HOT] = "1;31",
        [STYLE_WARM] = "33", [STYLE_KERNEL] = "35", [STYLE_JIT] = "32",
    };
    if (terminal->color && style != STYLE_PLAIN && *text)
        fprintf(out, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs(text, out);
}

const char *terminal_ellipsis(const struct terminal *terminal)
{
    return terminal->unicode ? "…" : "~";
}
