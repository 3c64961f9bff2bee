/* The end of a log's output: the files for want of which frames lack names or lines. */
#pragma once

#include <stdio.h>

#include "host/logs/log_file.h"

/* Prints nothing if there are none. */
void missing_files_print(const struct log_files *files, bool has_device, FILE *out);

/* One line, with the key "missing". */
void missing_files_print_json(const struct log_files *files, FILE *out);
