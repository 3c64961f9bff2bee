/*
 * One unit's line table, DWARF 2 to 5.
 *
 * libdw is not used for this, because it sorts the rows of all sequences into one list. The rows of
 * a function that the linker discarded, which count up from 0, then mingle with those of live code.
 */
#pragma once

#include "host/base/string_pool.h"
#include "host/symbolize/span_map.h"
#include "shared/base/cursor.h"

/* The sections that all line tables of a file share. */
struct line_sections {
    struct cursor lines, line_strings, strings; /* .debug_line, .debug_line_str, .debug_str */
    const struct span_map *code;                /* a sequence that starts elsewhere is dead */
};

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_table;

/* Damage loses the sequences after it. The sections' bytes must outlive the table. */
struct line_table *line_table_create(const struct line_sections *sections, uint64_t offset,
                                     const char *unit_directory);
void line_table_destroy(struct line_table *table);

/* Where the function at an address and the innermost call inlined there are declared, or 0. */
struct declared_lines {
    uint32_t function, innermost;
};

/*
 * The row that is in force at `address`, or NULL. Functions that a linker has folded each have a
 * sequence there, and `declared` tells which is meant.
 */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address,
                                       struct declared_lines declared);

/* A file's whole path, with "." and ".." resolved as text, or NULL. It belongs to `pool`. */
const char *line_table_path(struct line_table *table, uint64_t file, struct string_pool *pool);
