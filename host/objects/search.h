/* Where an object's files are looked for, and in which order. */
#pragma once

#include "host/objects/object_private.h"

/* Looks until the object has all of `wanted`, a set of enum elf_content, or no place is left. */
void search_for(struct object *object, unsigned wanted);

/* The files under the store's --symbols argument of that index. */
struct file_tree *search_symbol_tree(struct object_store *store, size_t index);

/* Whether it ends in .ko, compressed or not. */
bool search_is_module_name(const char *path);
