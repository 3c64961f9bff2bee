#include "host/arch/path_search.h"

enum { MAX_STEPS = 1 << 14, MAX_PENDING = 1 << 12 };
enum { SEEN_AS_CODE = 1, SEEN_AS_DATA };

void path_search_deinit(struct path_search *search)
{
    vector_deinit(&search->pending);
    vector_deinit(&search->after_calls);
    table_deinit(&search->visited);
}

struct code_path *path_search_fork(struct path_search *search, const struct code_path *path,
                                   uint64_t address)
{
    if (search->pending.count >= MAX_PENDING)
        search->pending.count--;
    struct code_path *fork = vector_push(&search->pending, *path);
    fork->address = address;
    return fork;
}

void path_search_mark_data(struct path_search *search, uint64_t address, size_t size)
{
    for (size_t i = 0; i < size; i += sizeof(uint16_t))
        table_put(&search->visited, (address + i) & ~UINT64_C(1), SEEN_AS_DATA);
}

struct cursor path_search_bytes(const struct path_search *search, uint64_t address)
{
    return code_at(search->place, (int64_t)(address - search->place->address));
}

static bool can_be_returned_to(const struct path_search *search, uint64_t address)
{
    const struct code_place *place = search->place;
    address &= ~UINT64_C(1);
    struct code_symbol mark = code_symbols_find(place->symbols, place->object, address);
    return mark.kind != CODE_DATA && mark.start != address;
}

static bool take_pending(struct path_search *search, struct code_path *path)
{
    if (!search->pending.count) {
        vector_for_each (waiting, &search->after_calls) {
            if (can_be_returned_to(search, waiting->address))
                path_search_fork(search, waiting, waiting->address);
        }
        search->after_calls.count = 0;
    }
    if (!search->pending.count || search->visited.count >= MAX_STEPS)
        return false;
    *path = search->pending.items[--search->pending.count];
    return true;
}

static enum path_event step(struct path_search *search, struct code_path *path)
{
    uint64_t address = path->address & ~UINT64_C(1);
    if (address < search->low || address >= search->high || search->visited.count >= MAX_STEPS ||
        table_get(&search->visited, address) == SEEN_AS_DATA)
        return PATH_DEAD_END;
    if (path->address == search->goal && !search->has_arrived) {
        search->has_arrived = true;
        path_search_fork(search, path, path->address);
        return PATH_ARRIVES;
    }
    uint64_t key = address ^ (uint64_t)path->assumed << 56;
    if (table_get(&search->visited, key))
        return PATH_MEETS;
    table_put(&search->visited, key, SEEN_AS_CODE);
    return search->set->run(search, path);
}

enum path_event path_search_next(struct path_search *search, struct code_path *path)
{
    if (!take_pending(search, path))
        return PATH_NONE_LEFT;
    enum path_event event = PATH_GOES_ON;
    while (event == PATH_GOES_ON)
        event = step(search, path);
    if (event == PATH_CALLS) {
        path->assumed = 0;
        path_call(vector_push(&search->after_calls, *path), &search->set->convention);
    }
    return event;
}
