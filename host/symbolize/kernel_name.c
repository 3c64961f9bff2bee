#include "host/symbolize/kernel_name.h"

#include "host/symbolize/demangle.h"

void kernel_name(struct kernel *kernel, struct symbolizer *symbolizer, uint32_t unit,
                 uint64_t address, struct source_frames *out)
{
    out->frames.count = 0;
    out->start = 0;
    struct kernel_place place = kernel_place(kernel, unit, address);
    if (place.linked) {
        symbolizer_name(symbolizer, kernel_unit(kernel, unit).object, place.link_address, out);
        if (out->start)
            out->start += address - place.link_address;
    }
    if (!place.start)
        return;

    /* kallsyms picks among aliases, so that a function has one name with and without the files. */
    if (!out->frames.count)
        vector_push(&out->frames, (struct source_frame){0});
    struct source_frame *real = &out->frames.items[0];
    if (real->function && (out->start != place.start || out->is_folded))
        return;
    real->function = place.symbol ? demangle_symbol(kernel_strings(kernel), place.symbol) : NULL;
    out->start = place.start;
}
