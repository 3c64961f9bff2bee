/* The rows of a table of `farstack top`, as cells or as JSON. */
#pragma once

#include "host/analysis/top_table.h"
#include "host/output/grid.h"
#include "host/output/json.h"

/* Fills an empty grid with up to `count` rows. A small `width`, but not 0, gets fewer columns. */
void top_rows_fill(const struct top_table *table, size_t first, size_t count, size_t width,
                   struct grid *grid);

/* Appends the event, with up to `count` of its functions, to a JSON array. */
void top_rows_put_json(const struct top_table *table, const struct profile_event *event,
                       size_t count, struct json events);
