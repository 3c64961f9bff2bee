/* Man pages, made from the same tables as --help. */
#pragma once

#include "shared/base/error.h"

/* Writes farstack.1, farstack-COMMAND.1 for each command, and farstack-agent.1 into a folder. */
struct error *manual_write(const char *folder);
