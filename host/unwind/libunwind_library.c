#include "host/unwind/libunwind_library.h"

#include <dlfcn.h>

#define QUOTE(word) #word
#define EXPAND_AND_QUOTE(word) QUOTE(word)
#define FIND(handle, library, name)                                                                \
    ((library)->name = (typeof((library)->name))dlsym(handle, EXPAND_AND_QUOTE(UNW_OBJ(name))))

struct error *libunwind_library_load(struct libunwind_library *out)
{
    void *handle = dlopen("libunwind-" EXPAND_AND_QUOTE(UNW_TARGET) ".so.8", RTLD_NOW | RTLD_LOCAL);
    if (handle && FIND(handle, out, create_addr_space) && FIND(handle, out, destroy_addr_space) &&
        FIND(handle, out, set_caching_policy) && FIND(handle, out, init_remote) &&
        FIND(handle, out, step) && FIND(handle, out, get_reg) &&
        FIND(handle, out, is_signal_frame) && FIND(handle, out, reg_states_iterate) &&
        FIND(handle, out, dwarf_search_unwind_table))
        return NULL;
    return error_create("cannot load libunwind: %s; install libunwind8, or leave out --unwinder",
                        dlerror());
}
