/* Where an object's files are looked for, and in which order. */
#pragma once

#include "host/search/file_set.h"

/* Looks until the set has all of `wanted`, a set of enum elf_content, or no place is left. */
void search_for(struct file_set *set, unsigned wanted);
