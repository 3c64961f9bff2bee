#include "host/objects/function_range.h"

#include "host/objects/exidx.h"
#include "host/objects/frame_tables.h"

/* An entry reaches to the next one, and the last to the end of its segment. */
static bool find_in_exidx(struct object *object, uint64_t address, struct function_range *out)
{
    struct exidx table = exidx_of(object);
    struct exidx_entry entry;
    size_t size = 0;
    if (!exidx_find(&table, address, &entry) || entry.word == EXIDX_CANTUNWIND ||
        !object_bytes_at(object, entry.start, &size))
        return false;
    bool is_last = entry.index + 1 == table.count;
    uint64_t end = is_last ? entry.start + size : exidx_entry_at(&table, entry.index + 1).start;
    *out = (struct function_range){entry.start, end, true};
    return address < end;
}

bool function_range_find(struct object *object, uint64_t address, struct function_range *out)
{
    struct fde fde;
    if (!frame_tables_find(object, address, &fde))
        return object_arch(object) == ARCH_ARM && find_in_exidx(object, address, out);
    *out = (struct function_range){fde.start, fde.end, false};
    return true;
}
