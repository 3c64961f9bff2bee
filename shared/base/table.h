/*
 * A hash table from 64-bit keys to non-zero 64-bit values or pointers. Zero means absent. A zeroed
 * table is empty. It owns nothing that its values point to.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_entry {
    uint64_t key, value;
};

struct table {
    struct table_entry *entries;
    size_t count, capacity; /* the capacity is zero or a power of two */
};

static inline size_t table_hash(uint64_t key)
{
    key *= 0x9e3779b97f4a7c15ULL;
    return key ^ (key >> 32);
}

/* The entry that holds `key`, or the free one where it would go. The capacity must not be 0. */
static inline struct table_entry *table_probe(const struct table *table, uint64_t key)
{
    size_t mask = table->capacity - 1, i = table_hash(key) & mask;
    while (table->entries[i].value && table->entries[i].key != key)
        i = (i + 1) & mask;
    return &table->entries[i];
}

static inline uint64_t table_get(const struct table *table, uint64_t key)
{
    return table->capacity ? table_probe(table, key)->value : 0;
}

void table_put(struct table *table, uint64_t key, uint64_t value);
void table_remove(struct table *table, uint64_t key);
void table_clear(struct table *table);
void table_deinit(struct table *table);

static inline void *table_get_pointer(const struct table *table, uint64_t key)
{
    return (void *)(uintptr_t)table_get(table, key);
}

static inline void table_put_pointer(struct table *table, uint64_t key, const void *pointer)
{
    table_put(table, key, (uintptr_t)pointer);
}

static inline void *table_entry_pointer(const struct table_entry *entry)
{
    return (void *)(uintptr_t)entry->value;
}

/* `entry` points at each entry in turn, in no useful order. The body must not change the table. */
#define table_for_each(entry, table)                                                               \
    for (struct table_entry * (entry) = (table)->entries;                                          \
         (entry) && (entry) < (table)->entries + (table)->capacity; (entry)++)                     \
        if ((entry)->value)
