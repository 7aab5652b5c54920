/* Every live block of this process, with its size and the stack that it came from. At a fork they
 * all become shares, and so do the touched pages of its private mappings. */
#include "profiles/preload/preload.h"
#include "profiles/preload/table.h"

/* An address, to the requested bytes above the stack's number, and the size class. */
static struct qb_table blocks;
/* A block's address, or 1 more than a page's, to its share. */
static struct qb_table shares;
static uint64_t shared_pages;
static size_t inherited_bytes; /* of that table, which the parent has paid for */

static struct qb_amount amount_in(const struct qb_slot *slot)
{
    uint64_t requested = slot->value / QB_MAX_STACKS;
    return (struct qb_amount){requested, slot->second, requested};
}

static void change_unshared(uint32_t index, struct qb_amount amount, int sign)
{
    struct qb_stack *stack = qb_record(&qb_books, QB_STACKS, index);
    stack->unshared.requested += (uint64_t)sign * amount.requested;
    stack->unshared.size_class += (uint64_t)sign * amount.size_class;
    stack->unshared.blocks += (uint64_t)sign * amount.blocks;
}

void qb_ledger_count_call(void)
{
    struct qb_stack *stack = qb_record(&qb_books, QB_STACKS, qb_thread.stack);
    qb_add(&qb_books.front->totals.allocations, 1);
    stack->allocations++;
    qb_thread.entry->allocations++;
}

/* ---- Blocks ---- */

struct old_block {
    struct qb_amount amount;
    uint32_t stack; /* 0 for a block that is older than the profile, or none */
};

/* `kept` of its bytes live on in another block. */
static struct old_block take_out(const void *block, uint64_t kept)
{
    struct qb_slot *own = qb_table_find(&blocks, (uintptr_t)block);
    struct qb_slot *shared = own ? NULL : qb_table_find(&shares, (uintptr_t)block);
    struct old_block old = {0};
    if (own) {
        old = (struct old_block){amount_in(own), own->value % QB_MAX_STACKS};
        qb_before_fall(qb_excess(old.amount.requested, kept));
        change_unshared(old.stack, old.amount, -1);
        qb_books_remove(&qb_books, old.stack, old.amount);
        qb_table_remove(&blocks, own);
    } else if (shared) {
        const struct qb_inherited *share = qb_record(&qb_books, QB_SHARES, (uint32_t)shared->value);
        old.amount = share->amount;
        old.stack = share->stack;
        qb_before_fall(qb_excess(old.amount.requested, kept));
        qb_drop_share(&qb_books, (uint32_t)shared->value, qb_books.seat);
        qb_table_remove(&shares, shared);
    }
    return old;
}

static void put_in(const void *block, uint64_t requested, struct qb_amount old)
{
    __typeof__(malloc_usable_size) *usable_size = qb_next()->malloc_usable_size;
    const uint64_t size_class = usable_size ? usable_size((void *)block) : requested;
    const struct qb_amount amount = {requested, size_class, requested};
    const uint64_t growth = qb_excess(requested, old.requested);
    take_out(block, 0); /* its last use may have ended unseen, as in a signal's handler */
    struct qb_slot *slot = qb_table_add(&blocks, (uintptr_t)block);
    slot->value = requested * QB_MAX_STACKS + qb_thread.stack;
    slot->second = size_class;

    qb_ledger_count_call();
    qb_thread.entry->allocated += growth;
    qb_thread.entry->size_class.allocated += size_class;
    qb_audit_cover((uintptr_t)block, size_class);
    qb_after_rise(growth);
    change_unshared(qb_thread.stack, amount, 1);
    qb_books_add(&qb_books, qb_thread.stack, amount,
                 (struct qb_amount){growth, qb_excess(size_class, old.size_class), growth});
}

/* A block that is resized is one block, whether or not it moves. It passes to the call that resized
 * it, and only its growth counts as allocated. */
void qb_ledger_replace(const void *old_address, const void *block, size_t requested)
{
    struct old_block old = old_address ? take_out(old_address, requested) : (struct old_block){0};
    if (old.stack) {
        qb_add(&qb_books.front->totals.frees, 1);
        qb_thread.entry->freed += qb_excess(old.amount.requested, requested);
        qb_thread.entry->size_class.freed += old.amount.size_class;
        if (block && block != old_address)
            qb_audit_move((uintptr_t)block, requested);
        qb_audit_uncover((uintptr_t)old_address, old.amount.size_class);
    }
    if (block && qb_thread.stack)
        put_in(block, requested, old.amount);
    else if (old.stack)
        qb_books_mark_timeline(&qb_books);
}

/* ---- Shares ---- */

static bool share(uint64_t key, uint32_t stack, struct qb_amount amount)
{
    const uint64_t bit = qb_holder_bit(qb_books.seat);
    const uint32_t index = bit ? qb_claim(&qb_books, QB_SHARES, bit) : 0;
    if (!index)
        return false;
    struct qb_inherited *record = qb_record(&qb_books, QB_SHARES, index);
    record->stack = stack;
    record->amount = amount;
    qb_table_add(&shares, key)->value = index;
    return true;
}

/* One that cannot be shared stays this process's alone. */
void qb_ledger_share_blocks(void)
{
    if (!qb_holder_bit(qb_books.seat) || !qb_table_reserve(&shares, blocks.count))
        return;
    for (size_t i = 0; i < blocks.capacity;) {
        struct qb_slot *slot = &blocks.slots[i];
        const uint32_t stack = slot->value % QB_MAX_STACKS;
        if (!slot->key) {
            i++;
            continue;
        }
        if (!share(slot->key, stack, amount_in(slot)))
            return;
        change_unshared(stack, amount_in(slot), -1);
        qb_table_remove(&blocks, slot);
    }
    qb_table_clear(&blocks);
}

bool qb_ledger_share_page(uintptr_t page, uint32_t stack)
{
    const bool is_new = !qb_table_find(&shares, page + 1) && share(page + 1, stack, qb_pages(1));
    shared_pages += is_new;
    return is_new;
}

uint64_t qb_ledger_shared_pages(const struct qb_range *range, uint64_t most,
                                enum qb_page_action action, uintptr_t distance)
{
    const size_t page_bytes = (size_t)getpagesize();
    uint64_t count = 0;
    for (uintptr_t page = range->start; page < range->end && count < most; page += page_bytes) {
        struct qb_slot *slot = qb_table_find(&shares, page + 1);
        count += slot != NULL;
        if (!slot || action == QB_COUNT_PAGES)
            continue;
        const uint32_t index = (uint32_t)slot->value;
        qb_table_remove(&shares, slot);
        if (action == QB_DROP_PAGES)
            qb_drop_share(&qb_books, index, qb_books.seat);
        else
            qb_table_add(&shares, page + distance + 1)->value = index;
    }
    shared_pages -= action == QB_DROP_PAGES ? count : 0;
    return count;
}

uint64_t qb_ledger_shared_page_count(void)
{
    return shared_pages;
}

/* ---- The whole ---- */

static size_t share_bytes(void)
{
    return qb_table_bytes(&shares) + shares.count * sizeof(struct qb_inherited);
}

void qb_ledger_begin(bool inherits)
{
    qb_table_clear(&blocks);
    if (!inherits) {
        qb_table_clear(&shares);
        shared_pages = 0;
    }
    inherited_bytes = share_bytes();
}

size_t qb_ledger_bytes(void)
{
    return qb_table_bytes(&blocks) + qb_excess(share_bytes(), inherited_bytes);
}
