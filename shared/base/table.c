#include "shared/base/table.h"

#include <string.h>

#include "shared/base/alloc.h"

static void table_grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    table->entries = must_calloc(table->capacity, sizeof(*table->entries));
    table_for_each (entry, &old) {
        *table_probe(table, entry->key) = *entry;
    }
    free(old.entries);
}

void table_put(struct table *table, uint64_t key, uint64_t value)
{
    if (table->count * 2 >= table->capacity)
        table_grow(table);
    struct table_entry *entry = table_probe(table, key);
    table->count += !entry->value;
    *entry = (struct table_entry){key, value};
}

void table_remove(struct table *table, uint64_t key)
{
    if (!table_get(table, key))
        return;
    size_t mask = table->capacity - 1, hole = table_probe(table, key) - table->entries;
    /* Move back each later entry that a probe from its home slot could no longer reach. */
    for (size_t i = (hole + 1) & mask; table->entries[i].value; i = (i + 1) & mask) {
        size_t home = table_hash(table->entries[i].key) & mask;
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            table->entries[hole] = table->entries[i];
            hole = i;
        }
    }
    table->entries[hole].value = 0;
    table->count--;
}

void table_clear(struct table *table)
{
    if (table->count)
        memset(table->entries, 0, table->capacity * sizeof(*table->entries));
    table->count = 0;
}

void table_deinit(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}
