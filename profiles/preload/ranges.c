/* Every mapping of this process that can hold memory, by address.
 *
 * The records are in the books, where others can count them too. They form a treap: a search tree
 * that is also a heap of the addresses' hashes, which keeps it shallow. */
#include "kernels/memory.h"
#include "profiles/preload/preload.h"
#include "profiles/preload/table.h"

static uint32_t root, heirs_root;
static size_t range_count;
static struct qb_table viewed; /* a chunk, to how many of its pages this process maps */

static uint64_t pages_in(size_t bytes)
{
    return bytes / (size_t)getpagesize();
}

/* ---- The tree ---- */

/* This process made the record, so it is mapped already, and nothing moves. */
static struct qb_mapping *node(uint32_t index)
{
    return qb_record(&qb_books, QB_MAPPINGS, index);
}

static bool outranks(uint32_t a, uint32_t b)
{
    return qb_mix(0, node(a)->range.start) > qb_mix(0, node(b)->range.start);
}

/* The link that leads to the node, or else to the first that it outranks. */
static uint32_t *link_for(uint32_t *link, uint32_t index)
{
    while (*link && *link != index && !outranks(index, *link))
        link = &node(*link)->sides[node(*link)->range.start < node(index)->range.start];
    return link;
}

static void put_in_tree(uint32_t *tree, int seat, struct qb_range range)
{
    const uint32_t index = qb_publish(&qb_books, seat, range);
    if (!index)
        return;
    uint32_t *link = link_for(tree, index), rest = *link;
    uint32_t *ends[2] = {&node(index)->sides[0], &node(index)->sides[1]};
    for (*link = index; rest;) { /* what was there is dealt to the two sides */
        const bool side = node(rest)->range.start > range.start;
        *ends[side] = rest;
        ends[side] = &node(rest)->sides[!side];
        rest = *ends[side];
    }
    *ends[0] = *ends[1] = 0;
}

static void put(struct qb_range range)
{
    put_in_tree(&root, qb_books.seat, range);
    range_count++;
}

static struct qb_range take(uint32_t index)
{
    uint32_t *link = link_for(&root, index);
    uint32_t sides[2] = {node(index)->sides[0], node(index)->sides[1]};
    while (sides[0] && sides[1]) { /* they are woven together in its place */
        const bool side = outranks(sides[1], sides[0]);
        *link = sides[side];
        link = &node(sides[side])->sides[!side];
        sides[side] = *link;
    }
    *link = sides[0] | sides[1];
    range_count--;
    return qb_withdraw(&qb_books, index);
}

/* The lowest range that overlaps these addresses, or 0. Moves `start` past it. */
static uint32_t next_in(uintptr_t *start, uintptr_t end)
{
    uint32_t found = 0;
    for (uint32_t at = *start < end ? root : 0; at;) {
        const bool is_before = node(at)->range.end <= *start;
        found = is_before ? found : at;
        at = node(at)->sides[is_before];
    }
    if (!found || node(found)->range.start >= end)
        return 0;
    *start = node(found)->range.end;
    return found;
}

/* ---- Shared memory ---- */

static void view_chunk(uint32_t index, uint64_t pages, uint32_t stack)
{
    struct qb_chunk *chunk = qb_record(&qb_books, QB_CHUNKS, index);
    if (!chunk->holders)
        chunk->stack = stack;
    chunk->holders |= qb_holder_bit(qb_books.seat);
    if (!index || !chunk->holders)
        qb_books.front->fault = QB_NO_ROOM;
    uint64_t *viewed_pages = &qb_table_add(&viewed, 1 + (uint64_t)index)->value;
    if (*viewed_pages) /* RSS has a page once for each view, as it has a file's */
        qb_add(&qb_books.front->totals.most_files, qb_pages(pages).requested);
    *viewed_pages += pages;
}

static void leave_chunk(uint32_t index, uint64_t pages)
{
    struct qb_slot *slot = qb_table_find(&viewed, 1 + (uint64_t)index);
    if (!slot || (slot->value -= pages) > 0)
        return;
    qb_table_remove(&viewed, slot);
    qb_drop_chunk(&qb_books, index, qb_books.seat);
}

/* Holds the chunks that a range shows, or lets go of them. */
static void set_viewed(const struct qb_range *range, bool is_viewed)
{
    const uint64_t end = range->first_page + pages_in(range->end - range->start);
    for (uint64_t page = range->first_page; range->object && !range->is_dormant && page < end;) {
        const uint64_t pages = qb_min(end - page, QB_CHUNK_PAGES - page % QB_CHUNK_PAGES);
        const uint32_t index = qb_find_chunk(&qb_books, range->object, page, is_viewed);
        if (is_viewed)
            view_chunk(index, pages, range->stack);
        else
            leave_chunk(index, pages);
        page += pages;
    }
}

uintptr_t qb_ranges_end_of_view(uintptr_t start)
{
    uint64_t object = 0;
    uintptr_t end = start;
    for (uint32_t i; (i = next_in(&start, end + 1)); end = start) {
        if (!node(i)->range.object || (object && node(i)->range.object != object))
            break;
        object = node(i)->range.object;
    }
    return end;
}

/* ---- Changes ---- */

static void add(struct qb_range range)
{
    if (range.start >= range.end)
        return;
    range.touched = range.inherited = 0;
    set_viewed(&range, true);
    put(range);
}

static void release(const struct qb_range *range)
{
    const struct qb_amount amount = qb_pages(qb_unshared_pages(range));
    qb_books_remove(&qb_books, range->stack, amount);
    qb_ledger_shared_pages(range, range->inherited, QB_DROP_PAGES, 0);
    set_viewed(range, false);
    qb_books_mark_timeline(&qb_books);
}

static struct qb_range part_of(struct qb_range range, uintptr_t start, uintptr_t end)
{
    range.first_page += pages_in(start - range.start);
    range.touched = range.inherited = 0;
    range.start = start;
    range.end = end;
    return range;
}

/* Makes a range end here. Only the smaller part is counted: the other gets the rest. */
static void cut(uintptr_t address)
{
    const uint32_t index = next_in(&(uintptr_t){address}, address + 1);
    if (!index || node(index)->range.start == address)
        return;
    struct qb_range whole = node(index)->range;
    struct qb_range parts[] = {part_of(whole, whole.start, address),
                               part_of(whole, address, whole.end)};
    const bool smaller = whole.end - address < address - whole.start;
    struct qb_range *small = &parts[smaller], *large = &parts[!smaller];
    small->inherited = qb_ledger_shared_pages(small, whole.inherited, QB_COUNT_PAGES, 0);
    large->inherited = whole.inherited - small->inherited;
    whole = take(index);
    const uint64_t touched = whole.is_dormant ? 0 : qb_count_touched(small, NULL, NULL);
    small->touched = small->inherited +
                     qb_min(qb_excess(touched, small->inherited), whole.touched - whole.inherited);
    large->touched = whole.touched - small->touched;
    put(parts[0]);
    put(parts[1]);
}

void qb_ranges_prepare(uintptr_t start, uintptr_t end)
{
    if (!next_in(&(uintptr_t){start}, end))
        return;
    cut(start);
    cut(end);
    /* Their own pages come first, so that the size of the fall is known. */
    const bool is_stale = qb_has_faulted();
    uint64_t pages = 0;
    for (uint32_t i; (i = next_in(&start, end));) {
        if (is_stale)
            qb_look_at_mapping(&qb_books, i);
        pages += node(i)->count % QB_ONE_USE;
    }
    qb_before_fall(pages ? qb_max(qb_pages(pages).requested, QB_SMALL_FALL) : 0);
}

void qb_ranges_unmap(uintptr_t start, uintptr_t end)
{
    for (uint32_t i; (i = next_in(&start, end));) {
        const struct qb_range range = take(i);
        qb_thread.entry->freed += qb_pages(qb_unshared_pages(&range)).requested;
        qb_add(&qb_books.front->totals.frees, !range.is_dormant && !range.is_file);
        release(&range);
    }
}

void qb_ranges_map(struct qb_range range)
{
    qb_ranges_prepare(range.start, range.end);
    qb_ranges_unmap(range.start, range.end);
    range.stack = qb_thread.stack;
    if (!range.stack)
        return;
    if (!range.is_dormant && !range.is_file)
        qb_ledger_count_call();
    add(range);
    qb_forget_count(); /* it may have come filled */
}

void qb_ranges_empty(uintptr_t start, uintptr_t end, bool is_shared)
{
    for (uint32_t i; (i = next_in(&start, end));) {
        if ((node(i)->range.object != 0) != is_shared)
            continue;
        const struct qb_range range = take(i);
        for (uint64_t page = 0; is_shared && page < pages_in(range.end - range.start); page++)
            qb_set_touched(&qb_books, range.object, range.first_page + page, false);
        add(range); /* first, so that its chunks are held throughout */
        release(&range);
    }
}

void qb_ranges_protect(uintptr_t start, uintptr_t end, int protection)
{
    uintptr_t at = start;
    for (uint32_t i; qb_thread.stack && (i = next_in(&at, end));) {
        const struct qb_range found = node(i)->range;
        if (!found.is_dormant || qb_is_dormant(&found, protection))
            continue;
        take(i);
        struct qb_range woken = part_of(found, qb_max(start, found.start), qb_min(end, found.end));
        add(part_of(found, found.start, woken.start));
        add(part_of(found, woken.end, found.end));
        woken.is_dormant = false;
        woken.stack = qb_thread.stack;
        add(woken);
    }
}

/* The kernel moves pages without copying them, so the old and the new are never live together. With
 * `old_bytes` of 0 it makes another view of shared memory. */
void qb_ranges_remap(uintptr_t old, size_t old_bytes, uintptr_t start, size_t bytes, bool keeps_old)
{
    const uintptr_t distance = start - old, kept_end = old + qb_min(old_bytes, bytes);
    const uint32_t first = next_in(&(uintptr_t){old}, old + 1);
    struct qb_range growth =
        first ? part_of(node(first)->range, kept_end, old + bytes) : (struct qb_range){0};
    qb_ranges_unmap(kept_end, old + old_bytes);
    if (distance)
        qb_ranges_unmap(start, start + bytes);
    for (uint32_t i; distance && (i = next_in(&old, kept_end));) {
        struct qb_range range = take(i);
        if (keeps_old)
            add(range);
        qb_ledger_shared_pages(&range, range.inherited, QB_MOVE_PAGES, distance);
        range.start += distance;
        range.end += distance;
        put(range);
    }
    growth.start += distance;
    growth.end += distance;
    const uint32_t last = old_bytes ? next_in(&(uintptr_t){growth.start - 1}, growth.start) : 0;
    if (!first || growth.start >= growth.end)
        return;
    set_viewed(&growth, true);
    struct qb_range grown = last ? take(last) : growth;
    grown.end = growth.end;
    put(grown);
}

/* ---- The whole ---- */

static void share_page(void *user, uintptr_t page)
{
    struct qb_range *range = user;
    if (range->inherited < range->touched && qb_ledger_share_page(page, range->stack))
        range->inherited++;
}

void qb_ranges_pass_on(int heir)
{
    qb_count_own_pages();
    heirs_root = 0;
    uintptr_t at = 0;
    for (uint32_t i; (i = next_in(&at, UINTPTR_MAX));) {
        struct qb_range range = take(i);
        const struct qb_range before = range;
        if (qb_unshared_pages(&range))
            qb_count_touched(&before, share_page, &range);
        put(range);
        range.inherited = range.object ? 0 : range.touched;
        put_in_tree(&heirs_root, heir, range);
    }
}

void qb_ranges_begin(bool is_forked)
{
    root = is_forked ? heirs_root : 0;
    qb_forget_count();
    if (is_forked)
        return;
    range_count = 0;
    qb_table_clear(&viewed);
}

size_t qb_ranges_bytes(void)
{
    return range_count * sizeof(struct qb_mapping);
}
