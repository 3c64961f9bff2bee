#include "host/output/grid.h"

#include "host/output/text.h"

enum { GAP = 2, NARROWEST = 8 };

void grid_add_column(struct grid *grid, const char *title, bool numeric)
{
    vector_push(&grid->columns, (struct grid_column){title, numeric, text_width(title)});
}

void grid_add(struct grid *grid, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = must_vformat(format, arguments);
    va_end(arguments);
    vector_push(&grid->cells, (struct grid_cell){NULL, text_safe(raw), "", style});
}

void grid_add_percent(struct grid *grid, double percent, bool heat)
{
    enum style style = percent <= 0           ? STYLE_DIM
                       : !heat || percent < 1 ? STYLE_PLAIN
                       : percent < 10         ? STYLE_WARM
                                              : STYLE_HOT;
    grid_add(grid, style, "%.2f%%", percent);
}

void grid_decorate(struct grid *grid, const char *lead, const char *tag)
{
    struct grid_cell *cell = &grid->cells.items[grid->cells.count - 1];
    free(cell->lead);
    cell->lead = must_strdup(lead);
    cell->tag = tag;
}

static size_t cell_width(const struct grid_cell *cell)
{
    return (cell->lead ? text_width(cell->lead) : 0) + text_width(cell->text) + strlen(cell->tag);
}

/* The last column matters most, so it keeps three times the width of the others. */
static struct grid_column *column_to_narrow(struct grid *grid)
{
    struct grid_column *best = NULL;
    size_t best_claim = 0;
    vector_for_each (column, &grid->columns) {
        bool last = column == &grid->columns.items[grid->columns.count - 1];
        size_t claim = column->width * (last ? 1 : 3);
        if (!column->numeric && column->width > NARROWEST && claim > best_claim) {
            best = column;
            best_claim = claim;
        }
    }
    return best;
}

void grid_fit(struct grid *grid, const struct terminal *terminal)
{
    size_t limit = terminal->width;
    for (size_t i = 0; i < grid->cells.count; i++) {
        struct grid_column *column = &grid->columns.items[i % grid->columns.count];
        size_t width = cell_width(&grid->cells.items[i]);
        column->width = width > column->width ? width : column->width;
    }
    size_t total = GAP * (grid->columns.count - 1);
    vector_for_each (column, &grid->columns)
        total += column->width;
    for (struct grid_column *column; limit && total > limit && (column = column_to_narrow(grid));) {
        column->width--;
        total--;
    }
}

static size_t minus(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

static void print_cell(const struct grid_cell *cell, const struct grid_column *column, bool last,
                       const struct terminal *terminal, FILE *out)
{
    const char *mark = terminal_ellipsis(terminal);
    const char *tag = strlen(cell->tag) < column->width ? cell->tag : "";
    size_t room = column->width - strlen(tag), wanted = text_width(cell->text);
    size_t promised = wanted < 2 * NARROWEST ? wanted : 2 * NARROWEST;
    AUTO_FREE char *lead = text_shorten(cell->lead ? cell->lead : "", minus(room, promised), mark);
    room -= text_width(lead);
    AUTO_FREE char *text = text_shorten(cell->text, room, mark);
    int padding = room - text_width(text);

    fprintf(out, "%*s", column->numeric ? padding : 0, "");
    terminal_print(terminal, STYLE_DIM, lead, out);
    terminal_print(terminal, cell->style, text, out);
    terminal_print(terminal, STYLE_DIM, tag, out);
    if (!last)
        fprintf(out, "%*s", GAP + (column->numeric ? 0 : padding), "");
}

void grid_print_line(const struct grid *grid, size_t line, const struct terminal *terminal,
                     FILE *out)
{
    size_t columns = grid->columns.count;
    for (size_t i = 0; i < columns; i++) {
        const struct grid_column *column = &grid->columns.items[i];
        struct grid_cell title = {NULL, (char *)column->title, "", STYLE_BOLD};
        print_cell(line ? &grid->cells.items[(line - 1) * columns + i] : &title, column,
                   i == columns - 1, terminal, out);
    }
}

void grid_print(struct grid *grid, const struct terminal *terminal, FILE *out)
{
    if (!grid->columns.count)
        return;
    grid_fit(grid, terminal);
    for (size_t line = 0; line <= grid->cells.count / grid->columns.count; line++) {
        grid_print_line(grid, line, terminal, out);
        putc('\n', out);
    }
}

void grid_deinit(struct grid *grid)
{
    vector_for_each (cell, &grid->cells) {
        free(cell->lead);
        free(cell->text);
    }
    vector_deinit(&grid->cells);
    vector_deinit(&grid->columns);
}
