/* A library that calls back. It is built without unwind tables: with RELAY as framed, which keeps
 * frame records, and as bare, which does not. */
#include "shapes.h"

#define JOIN(relay, name) relay##_##name
#define EXPAND(relay, name) JOIN(relay, name)
#define OWN(name) EXPAND(RELAY, name)

FRAME static void OWN(inner)(void (*callback)(void))
{
    callback();
}

FRAME void OWN(outer)(void (*callback)(void))
{
    char local[48];
    OWN(inner)(callback);
    KEEP(local);
}
