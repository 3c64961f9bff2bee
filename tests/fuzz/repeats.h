/*
 * Files whose tables name the same bytes over and over. The work grows with the square of their
 * size, which no input that is small enough to fuzz can show.
 */
#pragma once

#include "tests/unit/unit.h"

void only_the_first_symbol_table_of_generated_code_is_read(void **state);
void the_search_for_a_jit_descriptor_gives_up_among_decoys(void **state);
void events_that_share_one_list_of_ids_are_refused(void **state);
