/*
 * libunwind's remote interface, loaded when it is asked for. It is not linked, because it brings
 * its own _Unwind_* and backtrace(), which would replace libgcc's for the whole process.
 * A distribution's libunwind unwinds only ARCH_NATIVE.
 */
#pragma once

#include <libunwind.h>

#include "shared/base/error.h"

struct libunwind_library {
    typeof(unw_create_addr_space) *create_addr_space;
    typeof(unw_destroy_addr_space) *destroy_addr_space;
    typeof(unw_set_caching_policy) *set_caching_policy;
    typeof(unw_init_remote) *init_remote;
    typeof(unw_step) *step;
    typeof(unw_get_reg) *get_reg;
    typeof(unw_is_signal_frame) *is_signal_frame;
    typeof(unw_reg_states_iterate) *reg_states_iterate;
    /* It is exported for libunwind-ptrace and for perf, but is in no installed header. */
    int (*dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                                     unw_proc_info_t *out, int need_unwind_info, void *argument);
};

/* The library stays loaded, because it has no way to free its pools. */
struct error *libunwind_library_load(struct libunwind_library *out);
