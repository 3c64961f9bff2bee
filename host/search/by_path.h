/*
 * Matches a file of which a recording has no identity: by its path under each root, then by its
 * base name. The object takes on the identity of what is found, and is marked as unverified.
 */
#pragma once

#include "host/search/file_set.h"

void by_path_match(struct file_set *set);

/* These append the host's files that have that path under some root, or only its base name. */
void by_path_list(const struct search_scope *scope, const char *path, uint64_t inode,
                  string_list *places);
void by_path_list_namesakes(struct search_scope *scope, const char *path, string_list *places);

/* As object_store_find_member(). */
char *by_path_find_member(struct search_scope *scope, const char *archive,
                          const struct map_hint *hint, uint64_t *offset);
