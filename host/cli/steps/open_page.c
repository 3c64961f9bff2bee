#include "host/cli/steps/open_page.h"

#include <errno.h>
#include <fcntl.h>

#include "host/base/process.h"
#include "host/export/export.h"
#include "host/output/output_file.h"
#include "host/output/text.h"

static struct error *write_page(const struct profile *profile, const char *path)
{
    AUTO(output_file_deinit) struct output_file output = {0};
    TRY(output_file_open(&output, path));
    TRY(export_html(profile, &(struct export_options){0}, output.stream));
    return output_file_commit(&output);
}

/* A browser outlives farstack, so it must not keep the terminal or an output pipe open. */
static int spawn_detached(char *const *words)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct process_options options = {
        .arguments = words, .kind = PROCESS_DETACHED, .streams = {null, null, null}};
    AUTO_ERROR struct error *error = process_start(&options, &(pid_t){0});
    return error ? error->errnum : 0;
}

/* The page takes the place of a word "%s", or else comes last. Returns an errno value. */
static int start_browser(char *command, char *page)
{
    AUTO_VECTOR VECTOR(char *) words = {0};
    bool is_placed = false;
    for (char *word; (word = strsep(&command, " "));) {
        bool is_page = words.count && !strcmp(word, "%s");
        is_placed |= is_page;
        if (*word)
            vector_push(&words, is_page ? page : word);
    }
    if (!words.count)
        return ENOENT;
    if (!is_placed)
        vector_push(&words, page);
    vector_push(&words, NULL);
    return spawn_detached(words.items);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static struct error *show_page(const char *path)
{
    /* Without a desktop, xdg-open would start a text browser, which cannot draw the page. */
    if (!setting("BROWSER") && !setting("DISPLAY") && !setting("WAYLAND_DISPLAY"))
        return error_create("cannot show %s: there is no display; copy it to a machine with a "
                            "browser, or set BROWSER",
                            path);
    const char *browsers = setting("BROWSER") ?: "xdg-open";
    AUTO_FREE char *page = realpath(path, NULL);
    AUTO_FREE char *list = must_strdup(browsers);
    int failure = errno;
    for (char *rest = list; page && rest;) {
        failure = start_browser(strsep(&rest, ":"), page);
        if (!failure)
            return NULL;
    }
    return error_create("cannot show %s with %s: %s; open it yourself, or set BROWSER", path,
                        browsers, strerror(failure));
}

struct error *open_page(const struct profile *profile, const char *capture)
{
    AUTO_FREE char *path = must_format("%s.html", capture);
    TRY(write_page(profile, path));
    text_print_line(stderr, "Wrote %s", path);
    return show_page(path);
}
