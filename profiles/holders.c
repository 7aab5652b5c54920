/* The processes of a profile, and the memory that several of them hold together. */
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "profiles/books.h"

/* Returns whether this seat was the last of the holders. */
static bool let_go(_Atomic uint64_t *holders, int seat)
{
    uint64_t bit = qb_holder_bit(seat);
    return (*holders & bit) && atomic_fetch_and(holders, ~bit) == bit;
}

void qb_pass_on(struct qb_books *books, int heir)
{
    static const enum qb_pool held[] = {QB_SHARES, QB_CHUNKS};
    for (const enum qb_pool *pool = held; pool < held + QB_COUNT(held); pool++) {
        for (uint32_t i = books->front->pools[*pool].last; i > 0; i--) {
            _Atomic uint64_t *holders = qb_record(books, *pool, i);
            if (*holders & qb_holder_bit(books->seat))
                *holders |= qb_holder_bit(heir);
        }
    }
}

void qb_drop_share(struct qb_books *books, uint32_t index, int seat)
{
    struct qb_inherited *share = qb_record(books, QB_SHARES, index);
    uint32_t stack = share->stack; /* read first: a record without holders is anybody's */
    struct qb_amount amount = share->amount;
    if (let_go(&share->holders, seat))
        qb_books_remove(books, stack, amount);
}

/* ---- Shared memory ---- */

/* A chunk joins its bucket in one step, so that two processes that map an object at the same moment
 * agree on it. It stays there, and gets another key when nobody holds it. */
uint32_t qb_find_chunk(struct qb_books *books, uint64_t object, uint64_t page, bool may_make)
{
    struct qb_front *front = books->front;
    const uint64_t key = qb_mix(object, page / QB_CHUNK_PAGES);
    _Atomic uint32_t *bucket = &front->chunk_buckets[(key >> 32) % QB_COUNT(front->chunk_buckets)];
    for (;;) {
        uint32_t first = *bucket, unheld = 0;
        struct qb_chunk *chunk;
        for (uint32_t i = first; i; i = chunk->next) {
            chunk = qb_record(books, QB_CHUNKS, i);
            if (chunk->key == key)
                return i;
            unheld = chunk->holders ? unheld : i;
        }
        const uint32_t index = !may_make ? 0 : unheld ? unheld : qb_append(books, QB_CHUNKS);
        if (!index)
            return 0;
        chunk = qb_record(books, QB_CHUNKS, index);
        chunk->key = key;
        if (unheld)
            return index;
        chunk->next = first;
        if (atomic_compare_exchange_strong(bucket, &first, index))
            return index;
    }
}

static void empty_chunk(struct qb_books *books, struct qb_chunk *chunk)
{
    uint64_t pages = 0;
    for (size_t i = 0; i < QB_COUNT(chunk->touched); i++)
        pages += (uint64_t)__builtin_popcountll(atomic_exchange(&chunk->touched[i], 0));
    qb_books_remove(books, chunk->stack, qb_pages(pages));
}

void qb_drop_chunk(struct qb_books *books, uint32_t index, int seat)
{
    struct qb_chunk *chunk = qb_record(books, QB_CHUNKS, index);
    if (let_go(&chunk->holders, seat))
        empty_chunk(books, chunk);
}

void qb_set_touched(struct qb_books *books, uint64_t object, uint64_t page, bool is_touched)
{
    uint32_t index = qb_find_chunk(books, object, page, false);
    struct qb_chunk *chunk = qb_record(books, QB_CHUNKS, index);
    _Atomic uint64_t *word = &chunk->touched[page % QB_CHUNK_PAGES / 64];
    uint64_t bit = (uint64_t)1 << page % 64;
    if (!chunk->holders || (bool)(*word & bit) == is_touched)
        return;
    if (!is_touched && (atomic_fetch_and(word, ~bit) & bit))
        qb_books_remove(books, chunk->stack, qb_pages(1));
    if (is_touched && !(atomic_fetch_or(word, bit) & bit))
        qb_books_add_pages(books, chunk->stack, 1);
    chunk = qb_record(books, QB_CHUNKS, index);
    if (!chunk->holders) /* the last one left meanwhile */
        empty_chunk(books, chunk);
}

/* ---- Seats ---- */

int qb_reserve_seat(struct qb_books *books)
{
    struct qb_front *front = books->front;
    qb_books_sweep(books);
    const unsigned number = (unsigned)qb_add(&front->totals.process_count, 1);
    for (unsigned i = 0; i < QB_MAX_SEATS; i++) {
        struct qb_seat *seat = &front->seats[i];
        if (!atomic_compare_exchange_strong(&seat->process, &(int){0}, -(int)number))
            continue;
        qb_books_init_mutex(&seat->alive);
        seat->number = number;
        for (unsigned seen = front->seat_count; seen <= i;)
            atomic_compare_exchange_weak(&front->seat_count, &seen, i + 1);
        return (int)i;
    }
    front->fault = QB_NO_ROOM;
    return -1;
}

/* To try the mutex could take it, so its word is read instead. Nobody holds it in a child that has
 * yet to run, or once the thread that did has ended. */
bool qb_has_ended(struct qb_seat *seat)
{
    int process = seat->process;
    int word = __atomic_load_n(&seat->alive.__data.__lock, __ATOMIC_SEQ_CST);
    return process > 0 &&
           (word ? word & FUTEX_OWNER_DIED : syscall(SYS_kill, process, 0) != 0 && errno == ESRCH);
}

void qb_end_earlier_seat(struct qb_books *books)
{
    for (unsigned i = 0; i < books->front->seat_count; i++)
        if (!books->front->seats[i].alive.__data.__lock)
            atomic_compare_exchange_strong(&books->front->seats[i].process, &(int){getpid()},
                                           QB_NO_SUCH_PROCESS);
}

/* Each step can be repeated, in case whoever began it was killed. */
static void vacate(struct qb_books *books, int index)
{
    struct qb_front *front = books->front;
    struct qb_seat *seat = &front->seats[index];
    while (seat->newest_stack) {
        uint32_t newest = seat->newest_stack;
        struct qb_stack *stack = qb_record(books, QB_STACKS, newest);
        struct qb_amount amount = stack->unshared;
        stack->unshared = (struct qb_amount){0};
        seat->newest_stack = stack->older;
        qb_books_remove(books, newest, amount);
    }
    for (uint32_t i = front->pools[QB_MAPPINGS].last; i > 0; i--) {
        const struct qb_mapping *mapping = qb_record(books, QB_MAPPINGS, i);
        if (mapping->owner != 1 + (unsigned)index)
            continue;
        struct qb_range range = qb_withdraw(books, i);
        qb_books_remove(books, range.stack, qb_pages(qb_unshared_pages(&range)));
    }
    for (uint32_t i = front->pools[QB_SHARES].last; i > 0; i--)
        qb_drop_share(books, i, index);
    for (uint32_t i = front->pools[QB_CHUNKS].last; i > 0; i--)
        qb_drop_chunk(books, i, index);
    qb_books_explain(books, seat, 0);
    seat->own_bytes = 0;
    seat->publications = 0;
    seat->progress_seen = 0;
    seat->process = -1;
    memset(&seat->alive, 0, sizeof seat->alive);
    seat->process = 0;
}

/* Another's sweep is waited for, since a peak must not have what that is about to take out. If it
 * takes over a second, that process was stopped. */
static bool begin_sweep(struct qb_front *front)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    int result = pthread_mutex_timedlock(
        &front->sweeping, front->sweep_deadline.tv_sec ? &front->sweep_deadline : &deadline);
    if (result != 0 && (result != EOWNERDEAD || pthread_mutex_consistent(&front->sweeping) != 0))
        return false;
    front->sweep_deadline = deadline;
    return true;
}

void qb_books_sweep(struct qb_books *books)
{
    struct qb_front *front = books->front;
    for (int i = 0; i < (int)front->seat_count; i++) {
        if (i == books->seat || !qb_has_ended(&front->seats[i]) || !begin_sweep(front))
            continue;
        if (qb_has_ended(&front->seats[i]))
            vacate(books, i);
        front->sweep_deadline.tv_sec = 0;
        pthread_mutex_unlock(&front->sweeping);
        if (front->totals.requested.live > 0) /* the timeline ends with what the last one held */
            qb_books_mark_timeline(books);
    }
}
