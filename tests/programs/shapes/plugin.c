/* Built twice, with PLUGIN as a and as b: two libraries of one layout, with different names. */
#include "gate.h"

#define JOIN(plugin, name) plugin##_##name
#define EXPAND(plugin, name) JOIN(plugin, name)
#define OWN(name) EXPAND(PLUGIN, name)

/* Each has a page to itself, and refers to nothing outside it. */
#define SPINNER(name)                                                                              \
    FRAME __attribute__((aligned(16384))) void OWN(name)(volatile enum gate * state)               \
    {                                                                                              \
        HOT_LOOP (*state) {                                                                        \
        }                                                                                          \
    }

SPINNER(first)
SPINNER(second)
SPINNER(third)
