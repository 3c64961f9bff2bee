#include "host/symbolize/jit_name.h"

#include "host/symbolize/demangle.h"

void jit_name(const struct jit *jit, struct symbolizer *symbolizer, uint32_t entry,
              uint64_t address, struct source_frames *out)
{
    struct object *object = jit_object(jit, entry);
    struct jit_place place = jit_place(jit, entry, address);
    out->frames.count = 0;
    if (object)
        symbolizer_name(symbolizer, object, address, out);
    if (place.function && !out->frames.count)
        place.function = demangle_any_name(symbolizer_strings(symbolizer), place.function);
    if (!out->frames.count && entry != JIT_ENTRY_NONE)
        vector_push(&out->frames, (struct source_frame){place.function, place.file, place.line});
    out->start = place.start;
}
