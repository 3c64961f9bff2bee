#include "host/cli/options/help_text.h"

#include <sys/param.h>

#include "host/output/grid.h"

enum { NARROWEST = 30, PIPE_WIDTH = 88, WIDEST = 100, ROOMY = 64 };
enum { OPTION_COLUMN = 28, NARROW_OPTION_COLUMN = 10, SUMMARY_COLUMN = 14, USAGE_COLUMN = 9 };

struct page {
    FILE *out;
    struct terminal terminal;
    int width;
};

static struct page page_on(FILE *out)
{
    struct terminal terminal = terminal_probe(out);
    return (struct page){out, terminal, MAX(MIN(terminal.width ?: PIPE_WIDTH, WIDEST), NARROWEST)};
}

char *help_next_line(const char **rest)
{
    if (!*rest || !**rest)
        return NULL;
    const char *start = *rest, *end = strchrnul(start, '\n');
    *rest = end + (*end == '\n');
    return must_strndup(start, end - start);
}

/* Adds words to a line that has reached `column`, and returns where the last line then ends. */
static int put_words(const struct page *page, const char *text, int column, int indent)
{
    while (*text) {
        int length = strcspn(text, " ");
        if (column > indent && column + 1 + length > page->width) {
            putc('\n', page->out);
            column = 0;
        }
        int gap = column > indent ? 1 : indent - column;
        column += fprintf(page->out, "%*s%.*s", gap, "", length, text);
        text += length + strspn(text + length, " ");
    }
    return column;
}

static void print_wrapped(const struct page *page, const char *text, int column, int indent)
{
    put_words(page, text, column, indent);
    putc('\n', page->out);
}

/* An empty line ends a paragraph, and an indented line stays a line of its own. */
static void print_prose(const struct page *page, const char *text)
{
    int column = 0;
    for (char *line; (line = help_next_line(&text)); free(line)) {
        if (*line && *line != ' ') {
            column = put_words(page, line, column, 0);
        } else {
            fprintf(page->out, "%s%s\n", column ? "\n" : "", line);
            column = 0;
        }
    }
    if (column)
        putc('\n', page->out);
}

static void print_title(const struct page *page, const char *title)
{
    int length = strcspn(title, "(");
    AUTO_FREE char *name = must_format("%.*s", title[length] ? MAX(length - 1, 0) : length, title);
    AUTO_FREE char *note = must_format("%s:", title + length);
    putc('\n', page->out);
    terminal_print(&page->terminal, STYLE_BOLD, name, page->out);
    if (title[length])
        print_wrapped(page, note, strlen(name), 0);
    else
        fputs(":\n", page->out);
}

static void print_entry(const struct page *page, int column, const char *text, int indent)
{
    if (column > indent - 2) {
        putc('\n', page->out);
        column = 0;
    }
    print_wrapped(page, text, column, indent);
}

static void print_option(const struct page *page, const struct option_spec *spec)
{
    FILE *out = page->out;
    int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
    column += fprintf(out, "--%s", spec->name);
    if (spec->argument)
        column += fprintf(out, " %s", spec->argument);
    print_entry(page, column, spec->help,
                page->width < ROOMY ? NARROW_OPTION_COLUMN : OPTION_COLUMN);
}

/* Examples are never wrapped, so that they can be copied. */
static void print_examples(const struct page *page, const char *examples)
{
    if (examples)
        print_title(page, "Examples");
    for (char *line; (line = help_next_line(&examples)); free(line))
        fprintf(page->out, "  %s\n", line);
}

void help_print_command(void *out, const struct command *command,
                        const struct option_binding *bindings)
{
    struct page page = page_on(out);
    int column = fprintf(out, "Usage: farstack %s", command->name);
    const char *usage = command->usage;
    for (char *line; (line = help_next_line(&usage)); free(line), column = 0)
        print_wrapped(&page, line + strspn(line, " "), column, USAGE_COLUMN);
    putc('\n', out);
    print_prose(&page, command->description ?: command->summary);
    for (; bindings->group; bindings++) {
        print_title(&page, bindings->group->title);
        for (const struct option_spec *spec = bindings->group->specs; spec->name; spec++)
            print_option(&page, spec);
    }
    print_examples(&page, command->examples);
}

void help_print_overview(FILE *out, const struct command *const *commands)
{
    struct page page = page_on(out);
    fputs("Usage: farstack COMMAND [OPTION]...\n\n", out);
    print_prose(&page, FARSTACK_DESCRIPTION);
    print_title(&page, "Commands");
    for (const struct command *const *command = commands; *command; command++)
        print_entry(&page, fprintf(out, "  %s", (*command)->name), (*command)->summary,
                    SUMMARY_COLUMN);
    print_prose(&page, "\n'farstack COMMAND --help' lists a command's options, with examples.\n"
                       "'farstack --version' prints the version.\n");
}
