/* Sets of CPUs and tasks. */
#pragma once

#include "shared/wire/protocol.h"

bool id_list_has(const id_list *ids, uint32_t id);
void id_list_append(id_list *ids, const id_list *more);

/* Sorts it, and removes repeats. */
void id_list_normalize(id_list *ids);

/* A sorted list as in "0-3,6". The caller frees it. */
char *id_list_format(const id_list *ids);
