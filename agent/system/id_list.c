#include "agent/system/id_list.h"

bool id_list_has(const id_list *ids, uint32_t id)
{
    vector_for_each (member, ids) {
        if (*member == id)
            return true;
    }
    return false;
}

void id_list_append(id_list *ids, const id_list *more)
{
    vector_for_each (id, more)
        vector_push(ids, *id);
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void id_list_normalize(id_list *ids)
{
    vector_sort(ids, compare_ids);
    size_t kept = 0;
    vector_for_each (id, ids) {
        if (!kept || ids->items[kept - 1] != *id)
            ids->items[kept++] = *id;
    }
    ids->count = kept;
}

char *id_list_format(const id_list *ids)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t first = 0, last = 0; first < ids->count; first = ++last) {
        while (last + 1 < ids->count && ids->items[last + 1] == ids->items[last] + 1)
            last++;
        buffer_printf(&text, "%s%u", first ? "," : "", ids->items[first]);
        if (last > first)
            buffer_printf(&text, "-%u", ids->items[last]);
    }
    return must_strdup(buffer_string(&text));
}
