#include "profiles/preload/table.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "profiles/preload/preload.h"

enum { FIRST_CAPACITY = 1 << 8, RELEASED_SLOTS = 1 << 13 /* whole pages, of 64 KiB too */ };

static size_t home_of(const struct qb_table *table, uint64_t key)
{
    return (size_t)(key * 0x9E3779B97F4A7C15U >> (64 - __builtin_ctzl(table->capacity)));
}

/* The key's slot, or the free one where it belongs. */
static struct qb_slot *place_of(const struct qb_table *table, uint64_t key)
{
    size_t at = home_of(table, key);
    while (table->slots[at].key && table->slots[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->slots[at];
}

struct qb_slot *qb_table_find(const struct qb_table *table, uint64_t key)
{
    struct qb_slot *slot = table->slots ? place_of(table, key) : NULL;
    return slot && slot->key ? slot : NULL;
}

void qb_table_clear(struct qb_table *table)
{
    if (table->slots)
        syscall(SYS_munmap, table->slots, qb_table_bytes(table));
    *table = (struct qb_table){0};
}

bool qb_table_reserve(struct qb_table *table, size_t more)
{
    struct qb_table larger = {.capacity = table->slots ? table->capacity : FIRST_CAPACITY,
                              .count = table->count};
    while (4 * (table->count + more) > 3 * larger.capacity)
        larger.capacity *= 2;
    if (larger.capacity == table->capacity)
        return true;
    larger.slots = qb_map_unseen(qb_table_bytes(&larger), MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!larger.slots)
        return false;
    /* Keys keep their order, so the new table's pages fill as the old one's are given back, and the
     * two never take more than the new one alone. */
    for (size_t i = 0; table->slots && i < table->capacity; i++) {
        if (table->slots[i].key)
            *place_of(&larger, table->slots[i].key) = table->slots[i];
        if ((i + 1) % RELEASED_SLOTS == 0)
            syscall(SYS_madvise, &table->slots[i + 1 - RELEASED_SLOTS],
                    RELEASED_SLOTS * sizeof *table->slots, MADV_DONTNEED);
    }
    qb_table_clear(table);
    *table = larger;
    return true;
}

struct qb_slot *qb_table_add(struct qb_table *table, uint64_t key)
{
    if (!qb_table_reserve(table, 1)) {
        static struct qb_slot spare;
        qb_books.front->fault = QB_NO_ROOM;
        spare = (struct qb_slot){0};
        return &spare;
    }
    struct qb_slot *slot = place_of(table, key);
    if (!slot->key) {
        *slot = (struct qb_slot){.key = key};
        table->count++;
    }
    return slot;
}

/* Later keys of the same run move up, so that no search stops short at the hole. */
void qb_table_remove(struct qb_table *table, struct qb_slot *slot)
{
    struct qb_slot *slots = table->slots;
    size_t mask = table->capacity - 1, hole = (size_t)(slot - slots);
    for (size_t next = (hole + 1) & mask; slots[next].key; next = (next + 1) & mask) {
        if (((next - home_of(table, slots[next].key)) & mask) >= ((next - hole) & mask)) {
            slots[hole] = slots[next];
            hole = next;
        }
    }
    slots[hole].key = 0;
    table->count--;
}
