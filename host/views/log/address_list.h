/* Answers for bare link-time addresses in one file. */
#pragma once

#include <stdio.h>

#include "host/logs/line_reader.h"
#include "host/objects/object_store.h"

struct address_list {
    struct object_store *store;
    struct object *object;
    bool json, hides_inlined;
    FILE *out;
    size_t bad_lines; /* on return */
};

/* Fails before any answer if a word is no address. */
struct error *address_list_answer_words(struct address_list *list, char *const *words,
                                        size_t count);

/* Answers every line, a bad one too, before it waits for the next. Blank lines are passed over. */
struct error *address_list_answer_lines(struct address_list *list, struct line_reader *reader);
