/* One line of a runtime's perf-PID.map: "START SIZE NAME", with hexadecimal numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * False if it has another form. A byte order mark and a carriage return are dropped. The name
 * points into `line`, and is NULL for a blank line.
 */
bool perf_map_line_parse(char *line, uint64_t *start, uint64_t *size, const char **name);
