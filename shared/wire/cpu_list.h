/* Lists of CPUs as sysfs and users write them. */
#pragma once

#include "shared/wire/protocol.h"

/* Appends the members of a list such as "0-3,6". False if it is none. */
bool cpu_list_parse(const char *text, id_list *cpus);
