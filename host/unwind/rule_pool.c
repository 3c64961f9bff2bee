#include "host/unwind/rule_pool.h"

#include <string.h>
#include <xxhash.h>

#include "shared/base/alloc.h"

void rule_pool_deinit(struct rule_pool *pool)
{
    table_for_each (entry, &pool->by_hash) {
        struct rule *rule = table_entry_pointer(entry);
        free(rule->row);
        free(rule);
    }
    table_deinit(&pool->by_hash);
}

static uint64_t head_of(const struct rule *rule)
{
    return (uint64_t)(uint32_t)rule->cfa_offset << 32 | rule->kind << 24 |
           rule->cfa_register << 16 | rule->return_register << 8 | rule->record << 2 |
           rule->is_signal_frame << 1 | rule->sp_is_guess;
}

static bool are_equal(const struct rule *a, const struct rule *b)
{
    return head_of(a) == head_of(b) && a->saved == b->saved && a->row == b->row &&
           a->dex_marker == b->dex_marker && a->dex_register == b->dex_register &&
           !memcmp(a->offsets, b->offsets, sizeof(a->offsets));
}

const struct rule *rule_pool_keep(struct rule_pool *pool, const struct rule *rule)
{
    uint64_t key = XXH3_64bits(rule->offsets, sizeof(rule->offsets)) ^ table_hash(head_of(rule)) ^
                   (uintptr_t)rule->row;
    /* A rule whose hash collides takes the next free key. */
    for (const struct rule *known; (known = table_get_pointer(&pool->by_hash, key)); key++) {
        if (are_equal(known, rule))
            return known;
    }
    const struct rule *kept = must_memdup(rule, sizeof(*rule));
    table_put_pointer(&pool->by_hash, key, kept);
    return kept;
}
