#include "host/views/top/top_browser.h"

#include <sys/param.h>

enum { MAX_PAGES = 1024 };

static void pop_page(struct top_browser *browser)
{
    struct top_page *page = &browser->pages.items[--browser->pages.count];
    top_subject_deinit(&page->opener);
    top_subject_deinit(&page->selected);
}

void top_browser_deinit(struct top_browser *browser)
{
    while (browser->pages.count)
        pop_page(browser);
    vector_deinit(&browser->pages);
    top_table_deinit(&browser->table);
    locations_deinit(&browser->locations);
}

struct top_page *top_browser_page(struct top_browser *browser)
{
    if (!browser->pages.count)
        vector_push(&browser->pages, (struct top_page){.kind = TOP_FUNCTIONS});
    return &browser->pages.items[browser->pages.count - 1];
}

struct top_query top_browser_query(struct top_browser *browser)
{
    const struct top_page *top = top_browser_page(browser), *pages = browser->pages.items;
    const struct top_subject **chain = must_calloc(browser->pages.count, sizeof(void *));
    struct top_query query = {.kind = top->kind,
                              .event = browser->event,
                              .chain = chain,
                              .by_total = browser->by_total,
                              .search = *top->search ? top->search : NULL};
    for (size_t i = 1; i < browser->pages.count; i++) {
        if (pages[i - 1].kind == TOP_PROCESSES) {
            query.process = &pages[i].opener;
        } else if (pages[i - 1].kind == TOP_THREADS) {
            query.thread = &pages[i].opener;
        } else {
            /* A change of direction starts a new chain. */
            query.chain_length *= pages[i].kind == pages[i - 1].kind;
            chain[query.chain_length++] = &pages[i].opener;
        }
    }
    return query;
}

/* Works the table out again, and keeps the cursor on the row that the user picked. */
static void refresh(struct top_browser *browser)
{
    struct top_table *table = &browser->table;
    if (!browser->locations.profile)
        return;
    struct top_query query = top_browser_query(browser);
    top_table_deinit(table);
    top_table_init(table, &browser->locations, &query);
    free((void *)query.chain);

    struct top_page *page = top_browser_page(browser);
    page->cursor = MIN(page->cursor, (table->rows.count ?: 1) - 1);
    for (size_t i = 0; page->selected.name && i < table->rows.count; i++) {
        size_t row = (page->cursor + i) % table->rows.count;
        if (top_table_row_is(table, row, &page->selected)) {
            page->cursor = row;
            break;
        }
    }
}

void top_browser_show(struct top_browser *browser, const struct profile *profile)
{
    locations_deinit(&browser->locations);
    locations_init(&browser->locations, profile, function_grain(browser->no_inline));
    refresh(browser);
}

static void select_row(struct top_browser *browser, ptrdiff_t row)
{
    struct top_page *page = top_browser_page(browser);
    ptrdiff_t count = browser->table.rows.count;
    top_subject_deinit(&page->selected);
    page->cursor = MAX(MIN(row, count - 1), 0);
    if (count)
        page->selected = top_table_subject(&browser->table, page->cursor);
}

/* The cursor then stays on the first row, whichever that comes to be. */
static void rewind_page(struct top_page *page)
{
    top_subject_deinit(&page->selected);
    page->cursor = 0;
}

static void open_row(struct top_browser *browser, enum top_kind kind)
{
    const struct top_page *page = top_browser_page(browser);
    if (!browser->table.rows.count || browser->pages.count == MAX_PAGES)
        return;
    select_row(browser, page->cursor);
    if (page->kind == TOP_PROCESSES || page->kind == TOP_THREADS)
        kind = TOP_FUNCTIONS;
    struct top_page next = {.kind = kind,
                            .opener = top_table_subject(&browser->table, page->cursor)};
    vector_push(&browser->pages, next);
}

static void start_over(struct top_browser *browser, enum top_kind kind)
{
    while (browser->pages.count)
        pop_page(browser);
    top_browser_page(browser)->kind = kind;
}

static void go_back(struct top_browser *browser)
{
    struct top_page *page = top_browser_page(browser);
    if (*page->search)
        *page->search = 0;
    else if (browser->pages.count > 1)
        pop_page(browser);
    else if (page->kind != TOP_FUNCTIONS)
        start_over(browser, TOP_FUNCTIONS);
}

static void edit_search(struct top_browser *browser, int key)
{
    struct top_page *page = top_browser_page(browser);
    size_t length = strlen(page->search);
    browser->searching = key != KEY_ENTER && key != KEY_ESCAPE;
    if (key == KEY_ESCAPE) {
        length = 0;
    } else if (key == KEY_BACKSPACE) {
        while (length && (page->search[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < KEY_UP && length + 1 < sizeof(page->search)) {
        page->search[length++] = (char)key;
    }
    page->search[length] = 0;
    if (key != KEY_ENTER)
        rewind_page(page);
}

static bool move_cursor(struct top_browser *browser, int key)
{
    struct top_page *page = top_browser_page(browser);
    ptrdiff_t cursor = page->cursor, leap = browser->page_rows;
    if (key == KEY_UP || key == 'k')
        select_row(browser, cursor - 1);
    else if (key == KEY_DOWN || key == 'j')
        select_row(browser, cursor + 1);
    else if (key == KEY_PAGE_UP || key == KEY_PAGE_DOWN)
        select_row(browser, key == KEY_PAGE_UP ? cursor - leap : cursor + leap);
    else if (key == KEY_HOME || key == 'g')
        rewind_page(page);
    else if (key == KEY_END || key == 'G')
        select_row(browser, PTRDIFF_MAX);
    else
        return false;
    return true;
}

static void obey(struct top_browser *browser, int key)
{
    const struct profile *profile = browser->locations.profile;
    bool in_callees = top_browser_page(browser)->kind == TOP_CALLEES;
    if (key == KEY_ENTER || key == KEY_RIGHT || key == 'l') {
        open_row(browser, in_callees ? TOP_CALLEES : TOP_CALLERS);
    } else if (key == 'c') {
        open_row(browser, in_callees ? TOP_CALLERS : TOP_CALLEES);
    } else if (key == KEY_LEFT || key == KEY_ESCAPE || key == KEY_BACKSPACE || key == 'h') {
        go_back(browser);
    } else if (key == 'f' || key == 'p' || key == 't') {
        start_over(browser, key == 'f' ? TOP_FUNCTIONS : key == 'p' ? TOP_PROCESSES : TOP_THREADS);
    } else if (key == 's') {
        browser->by_total = !browser->by_total;
        rewind_page(top_browser_page(browser));
    } else if (key == 'e' && profile && profile->events.count) {
        browser->event = (browser->event + 1) % profile->events.count;
    }
    browser->paused ^= key == ' ';
    browser->searching = key == '/';
    browser->helping = key == '?';
}

bool top_browser_press(struct top_browser *browser, int key)
{
    if (browser->helping) {
        browser->helping = false;
        return true;
    }
    bool is_typed = browser->searching && key != KEY_UP && key != KEY_DOWN;
    if (!is_typed && move_cursor(browser, key))
        return true;
    if (is_typed)
        edit_search(browser, key);
    else if (key == 'q')
        return false;
    else
        obey(browser, key);
    refresh(browser);
    return true;
}
