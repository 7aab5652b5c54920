/* A hash table from one 64-bit word to two others, whose memory comes straight from the kernel. */
#ifndef QB_PROFILES_PRELOAD_TABLE_H
#define QB_PROFILES_PRELOAD_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct qb_slot {
    uint64_t key; /* 0 in a free slot */
    uint64_t value, second;
};

/* Zeroed, it is empty. */
struct qb_table {
    struct qb_slot *slots; /* linear probing, at most three quarters full */
    size_t capacity, count;
};

/* NULL if the key is absent. A slot is valid until the table changes. */
struct qb_slot *qb_table_find(const struct qb_table *table, uint64_t key);
/* The key's slot, which is zeroed if it is new. A lack of memory is noted in the books. */
struct qb_slot *qb_table_add(struct qb_table *table, uint64_t key);
/* Makes room for so many more keys. Those of another table come in an order that needs this. */
bool qb_table_reserve(struct qb_table *table, size_t more);
void qb_table_remove(struct qb_table *table, struct qb_slot *slot);
void qb_table_clear(struct qb_table *table);

static inline size_t qb_table_bytes(const struct qb_table *table)
{
    return table->capacity * sizeof *table->slots;
}

#endif
