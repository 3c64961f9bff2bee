/*
 * Code that a program has copied from its file to anonymous memory at the same address, to get huge
 * pages. The kernel then reports it as it does generated code, which may also come to lie where a
 * library once was. So only the bytes can tell.
 */
#pragma once

#include "agent/tasks/mapped_files.h"
#include "shared/model/address_space.h"

enum copy_verdict { COPY_EQUAL, COPY_DIFFERENT, COPY_FORBIDDEN };

/* Compares the memory of a thread with `original`, at places spread over all of it. */
enum copy_verdict copied_code_compare(struct mapped_files *files, uint32_t tid,
                                      const struct mapping *original);

/*
 * For a process whose loading was not seen. From an EVENT_MAP of any part of a file, it delivers
 * one for each piece of code that the loader would have put where the `copies` are.
 */
void copied_code_find_originals(const struct event *neighbour, const mapping_list *copies,
                                const struct event_sink *sink);
