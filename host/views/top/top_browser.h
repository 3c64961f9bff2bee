/* What `farstack top` shows on a terminal, and how keys change it. It does no I/O of its own. */
#pragma once

#include "host/analysis/top_table.h"

/* Keys other than these are their bytes. */
enum top_key {
    KEY_UP = 256,
    KEY_DOWN,
    KEY_LEFT,
    KEY_RIGHT,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_HOME,
    KEY_END,
    KEY_ESCAPE,
    KEY_ENTER,
    KEY_BACKSPACE,
};

struct top_page {
    enum top_kind kind;
    struct top_subject opener;   /* the row of the page before that led here, or zeroed */
    struct top_subject selected; /* followed as rows move; zeroed until the user picks one */
    size_t cursor, scroll;
    char search[64];
};

/* A zeroed one is ready, and waits for a profile. */
struct top_browser {
    bool by_total, no_inline; /* may be set at first */
    bool paused;              /* the owner then keeps newer profiles back */

    struct locations locations;
    struct top_table table;
    VECTOR(struct top_page) pages; /* the last is on the screen */
    uint32_t event;
    size_t page_rows;
    bool searching, helping;
};

void top_browser_deinit(struct top_browser *browser);

/* `profile` must stay until the next call. */
void top_browser_show(struct top_browser *browser, const struct profile *profile);

/* False if the key asks to quit. */
bool top_browser_press(struct top_browser *browser, int key);

/* The top page, which always exists after this, and the query that it stands for. */
struct top_page *top_browser_page(struct top_browser *browser);

/* The process, the thread and the functions that lead to the top page. The caller frees `chain`. */
struct top_query top_browser_query(struct top_browser *browser);
