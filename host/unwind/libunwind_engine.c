#include "host/unwind/libunwind_engine.h"

static struct error *absent(void)
{
    return error_create("this farstack was built without libunwind; leave out --unwinder");
}

struct error *libunwind_engine_create(struct libunwind_engine **out __attribute__((unused)))
{
    return absent();
}

void libunwind_engine_destroy(struct libunwind_engine *engine __attribute__((unused)))
{
}

struct error *libunwind_engine_walk(struct libunwind_engine *engine __attribute__((unused)),
                                    const struct walk_input *input __attribute__((unused)),
                                    struct walk *walk __attribute__((unused)))
{
    return absent();
}
