/* Lists the captures that one word of a command line stands for. */
#pragma once

#include "shared/wire/protocol.h"

/* `operand` is a file, a folder, a shell pattern, or a list of those with commas. */
struct error *capture_list_add(string_list *paths, const char *operand);
