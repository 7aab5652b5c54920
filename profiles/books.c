#include "profiles/books.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernels/memory.h"

/* ---- The memory ---- */

/* The file is sparse: the front, and then each pool, has so much of it. */
static const uint64_t STRIDE = 1 << 30;
enum { WINDOW_STEP = 64 << 10 };

static const struct {
    size_t record_bytes, capacity;
} pools[QB_POOLS] = {
    [QB_PATHS] = {QB_PATH_BYTES, 1 << QB_PATH_BITS},
    [QB_STACKS] = {sizeof(struct qb_stack), QB_MAX_STACKS},
    [QB_SHARES] = {sizeof(struct qb_inherited), 1 << 24},
    [QB_MAPPINGS] = {sizeof(struct qb_mapping), 1 << 22},
    [QB_CHUNKS] = {sizeof(struct qb_chunk), 1 << 22},
};

void *qb_map_unseen(size_t bytes, int flags, int file, uint64_t offset)
{
    long start = syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, file, offset);
    if (start == -1)
        return NULL;
    syscall(SYS_madvise, start, bytes, MADV_NOHUGEPAGE); /* so that its share of RSS is known */
    syscall(SYS_madvise, start, bytes, MADV_DONTDUMP);
    return (void *)start; /* NOLINT(performance-no-int-to-ptr) */
}

bool qb_books_map(struct qb_books *books, int file)
{
    struct stat status;
    *books = (struct qb_books){.seat = -1, .label = QB_HEAP_NO_LABEL};
    if (fstat(file, &status) != 0 || (uint64_t)status.st_size != (1 + QB_POOLS) * STRIDE)
        return false;
    bool is_whole = (books->front = qb_map_unseen(sizeof *books->front, MAP_SHARED, file, 0));
    for (enum qb_pool pool = 0; is_whole && pool < QB_POOLS; pool++) {
        books->windows[pool] = (struct qb_window){
            qb_map_unseen(WINDOW_STEP, MAP_SHARED, file, (1 + pool) * STRIDE), WINDOW_STEP};
        is_whole = books->windows[pool].start;
    }
    if (!is_whole)
        qb_books_unmap(books);
    return is_whole;
}

void qb_books_unmap(struct qb_books *books)
{
    if (books->front)
        syscall(SYS_munmap, books->front, sizeof *books->front);
    for (enum qb_pool pool = 0; pool < QB_POOLS && books->windows[pool].start; pool++)
        syscall(SYS_munmap, books->windows[pool].start, books->windows[pool].bytes);
    *books = (struct qb_books){.seat = -1};
}

void qb_books_init_mutex(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(mutex, &attributes) != 0) /* qemu-user has no robust mutexes */
        pthread_mutex_init(mutex, NULL);
}

int qb_books_create(struct qb_books *books)
{
    int file = memfd_create("quantbench-books", MFD_CLOEXEC);
    if (file < 0)
        return -1;
    if (ftruncate(file, (off_t)((1 + QB_POOLS) * STRIDE)) != 0 || !qb_books_map(books, file)) {
        close(file);
        return -1;
    }
    struct qb_front *front = books->front;
    qb_books_init_mutex(&front->marking);
    qb_books_init_mutex(&front->sweeping);
    front->totals.label_at_peak = QB_HEAP_NO_LABEL;
    front->started = qb_wall_seconds();
    front->state = QB_BOOKS_OPEN;
    return file;
}

void *qb_record(struct qb_books *books, enum qb_pool pool, uint32_t index)
{
    struct qb_window *window = &books->windows[pool];
    size_t offset = index * pools[pool].record_bytes, end = offset + pools[pool].record_bytes;
    if (end <= window->bytes)
        return window->start + offset;
    size_t bytes = qb_round_up(end + end / 8, WINDOW_STEP);
    syscall(SYS_munlock, window->start, window->bytes); /* after mlockall(), it would be filled */
    long start = syscall(SYS_mremap, window->start, window->bytes, bytes, MREMAP_MAYMOVE);
    if (start != -1) {
        *window = (struct qb_window){(char *)start, bytes}; /* NOLINT(performance-no-int-to-ptr) */
        return window->start + offset;
    }
    static uint64_t spare[QB_PATH_BYTES / sizeof(uint64_t)];
    books->front->fault = QB_NO_ROOM;
    return memset(spare, 0, sizeof spare);
}

uint32_t qb_append(struct qb_books *books, enum qb_pool pool)
{
    _Atomic uint32_t *last = &books->front->pools[pool].last;
    for (uint32_t seen = *last; seen + 1 < pools[pool].capacity;)
        if (atomic_compare_exchange_weak(last, &seen, seen + 1))
            return seen + 1;
    return 0;
}

/* A cursor goes round the pool, which grows only when that meets no free record for a while. */
uint32_t qb_claim(struct qb_books *books, enum qb_pool pool, uint64_t word)
{
    enum { TRIES = 4 };
    for (unsigned tries = 0;; tries++) {
        uint32_t last = books->front->pools[pool].last;
        uint32_t index = last && tries < TRIES ? 1 + books->front->pools[pool].cursor++ % last
                                               : qb_append(books, pool);
        _Atomic uint64_t *first = qb_record(books, pool, index);
        if (!index || atomic_compare_exchange_strong(first, &(uint64_t){0}, word))
            return index;
    }
}

/* ---- Entries ---- */

/* One process can take pages out a moment before another, which counted them, has put them in. So a
 * figure may dip below 0. */
static uint64_t settled(uint64_t figure)
{
    return (int64_t)figure < 0 ? 0 : figure;
}

/* Returns whether it rose. */
static bool raise_to(uint64_t *most, uint64_t value)
{
    for (uint64_t seen = *most; seen < settled(value);)
        if (__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
            return true;
    return false;
}

static void change_stack(const struct qb_front *front, struct qb_stack *stack, uint64_t change)
{
    if (stack->peak != front->peak) {
        stack->at_peak = settled(stack->live);
        stack->peak = front->peak;
    }
    qb_add(&stack->live, change);
}

static void change_explained(struct qb_front *front, uint64_t change)
{
    if (change)
        raise_to(&front->totals.most_anonymous, qb_add(&front->explained, change));
}

static bool would_peak(const struct qb_heap_bytes *bytes, uint64_t more)
{
    return bytes->live + more > bytes->peak;
}

/* Returns whether that is a new peak. */
static bool grow(struct qb_heap_bytes *bytes, uint64_t more, uint64_t fresh)
{
    qb_add(&bytes->allocated, fresh);
    return raise_to(&bytes->peak, qb_add(&bytes->live, more));
}

void qb_books_add(struct qb_books *books, uint32_t stack, struct qb_amount amount,
                  struct qb_amount fresh)
{
    struct qb_front *front = books->front;
    struct qb_heap_profile *totals = &front->totals;
    /* A dead process's heap must be no part of a peak. */
    if (front->seat_count > 1 && (would_peak(&totals->requested, amount.requested) ||
                                  would_peak(&totals->size_class, amount.size_class) ||
                                  would_peak(&totals->blocks, amount.blocks)))
        qb_books_sweep(books);

    struct qb_stack *site = qb_record(books, QB_STACKS, stack);
    qb_add(&site->allocated, fresh.requested);
    change_stack(front, site, amount.requested);
    if (grow(&totals->requested, amount.requested, fresh.requested)) {
        qb_add(&front->peak, 1);
        totals->label_at_peak = books->label;
    }
    grow(&totals->size_class, amount.size_class, fresh.size_class);
    grow(&totals->blocks, amount.blocks, fresh.blocks);
    change_explained(front, amount.requested - amount.blocks);
    qb_books_mark_timeline(books);
}

void qb_books_remove(struct qb_books *books, uint32_t stack, struct qb_amount amount)
{
    struct qb_front *front = books->front;
    change_stack(front, qb_record(books, QB_STACKS, stack), -amount.requested);
    qb_add(&front->totals.requested.live, -amount.requested);
    qb_add(&front->totals.size_class.live, -amount.size_class);
    qb_add(&front->totals.blocks.live, -amount.blocks);
    change_explained(front, amount.blocks - amount.requested);
}

struct qb_amount qb_pages(uint64_t count)
{
    uint64_t bytes = count * (uint64_t)getpagesize();
    return (struct qb_amount){bytes, bytes, 0};
}

void qb_books_add_pages(struct qb_books *books, uint32_t stack, uint64_t pages)
{
    qb_books_add(books, stack, qb_pages(pages), qb_pages(pages));
}

/* A change that no plot could show is not worth reading the clock. */
void qb_books_mark_timeline(struct qb_books *books)
{
    struct qb_front *front = books->front;
    const uint64_t live = settled(front->totals.requested.live);
    if ((uint64_t)llabs((int64_t)(live - front->marked)) <= front->totals.requested.peak / 512)
        return;
    int result = pthread_mutex_trylock(&front->marking);
    if (result != 0 && (result != EOWNERDEAD || pthread_mutex_consistent(&front->marking) != 0))
        return;
    qb_timeline_add(&front->timeline, (struct qb_point){qb_wall_seconds() - front->started, live});
    front->marked = live;
    pthread_mutex_unlock(&front->marking);
}

void qb_books_explain(struct qb_books *books, struct qb_seat *seat, uint64_t bytes)
{
    uint64_t change = bytes - seat->explained;
    seat->explained = bytes;
    change_explained(books->front, change);
}

/* ---- Reading ---- */

/* The peak's own point may have been left out. */
static void read_timeline(const struct qb_front *front, struct qb_heap_profile *profile)
{
    profile->point_count =
        qb_timeline_points(&front->timeline, qb_wall_seconds() - front->started, profile->points);
    struct qb_point *highest = profile->points;
    for (struct qb_point *point = highest; point < profile->points + profile->point_count; point++)
        highest = point->bytes > highest->bytes ? point : highest;
    highest->bytes = profile->requested.peak;
}

bool qb_books_read(struct qb_books *books, struct qb_heap_profile *profile, struct qb_error *error)
{
    static const char *const faults[] = {
        [QB_NO_ROOM] = "the profiler ran out of memory, or reached its limit on processes",
        [QB_SANITIZER] = "the program was built with a sanitizer, which has a heap of its own",
        [QB_SUSPENDED] = "a signal suspended one of the program's threads inside the profiler, so "
                         "the others went on without it"};
    qb_books_sweep(books);
    qb_look_at_others(books);
    *profile = books->front->totals;
    profile->thread_count = qb_min(profile->thread_count, QB_HEAP_MAX_THREADS);
    profile->requested.live = settled(profile->requested.live);
    profile->size_class.live = settled(profile->size_class.live);
    profile->blocks.live = settled(profile->blocks.live);
    read_timeline(books->front, profile);
    return !books->front->fault || qb_fail(error, "%s", faults[books->front->fault]);
}
