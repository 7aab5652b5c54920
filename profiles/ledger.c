#include "profiles/ledger.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "profiles/process.h"
#include "profiles/timeline.h"

enum { FIRST_CAPACITY = 1 << 10, MAX_MAPPINGS = 1 << 16 /* above the kernel's default limit */ };

struct block {
    uintptr_t address; /* 0 in a free slot */
    size_t requested, size_class;
};

struct range {
    uintptr_t start, end;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_open;
static _Thread_local size_t thread_label = QB_HEAP_NO_LABEL;
static _Thread_local int thread_id;

static struct books {
    struct qb_heap_profile totals;
    struct qb_timeline timeline;
    double started;
    bool lost_track, only_frees;
    struct block *blocks; /* linear probing, at most half full */
    size_t capacity, block_count;
    size_t mapping_count;
} books;
static struct range mappings[MAX_MAPPINGS];

static bool enter(void)
{
    if (!is_open)
        return false;
    pthread_mutex_lock(&lock);
    if (!is_open)
        pthread_mutex_unlock(&lock);
    return is_open;
}

static void leave(void)
{
    pthread_mutex_unlock(&lock);
}

static bool enter_to_add(void)
{
    if (!enter())
        return false;
    if (!books.only_frees)
        return true;
    leave();
    return false;
}

/* ---- Totals ---- */

static struct qb_heap_point now(void)
{
    return (struct qb_heap_point){qb_wall_seconds() - books.started, books.totals.requested.live};
}

static struct qb_heap_thread *this_thread(void)
{
    struct qb_heap_profile *totals = &books.totals;
    if (!thread_id)
        thread_id = gettid();
    for (size_t i = 0; i < totals->thread_count; i++)
        if (totals->threads[i].id == thread_id)
            return &totals->threads[i];
    if (totals->thread_count < QB_HEAP_MAX_THREADS)
        totals->threads[totals->thread_count++].id = thread_id;
    return &totals->threads[totals->thread_count - 1];
}

/* Returns whether that set a new peak. */
static bool grow(struct qb_heap_bytes *bytes, size_t more)
{
    bytes->allocated += more;
    bytes->live += more;
    if (bytes->live <= bytes->peak)
        return false;
    bytes->peak = bytes->live;
    return true;
}

static void add_bytes(size_t requested, size_t size_class)
{
    if (grow(&books.totals.requested, requested))
        books.totals.label_at_peak = thread_label;
    grow(&books.totals.size_class, size_class);
    this_thread()->allocated += requested;
    qb_timeline_add(&books.timeline, now());
}

static void remove_bytes(size_t requested, size_t size_class)
{
    books.totals.requested.live -= requested;
    books.totals.size_class.live -= size_class;
    this_thread()->freed += requested;
    qb_timeline_add(&books.timeline, now());
}

static void count_allocation(size_t requested, size_t size_class)
{
    books.totals.allocations++;
    this_thread()->allocations++;
    add_bytes(requested, size_class);
}

/* ---- Blocks ---- */

static size_t home_slot(uintptr_t address)
{
    return (size_t)(address * 0x9E3779B97F4A7C15U >> 32) & (books.capacity - 1);
}

/* The block's slot, or the free one where it belongs. */
static struct block *find_slot(uintptr_t address)
{
    size_t slot = home_slot(address);
    while (books.blocks[slot].address && books.blocks[slot].address != address)
        slot = (slot + 1) & (books.capacity - 1);
    return &books.blocks[slot];
}

static struct block *find_block(const void *block)
{
    struct block *slot = books.blocks ? find_slot((uintptr_t)block) : NULL;
    return slot && slot->address ? slot : NULL;
}

/* The table comes straight from the kernel, past both malloc() and our own mmap(). */
static void unmap_table(struct block *blocks, size_t capacity)
{
    if (blocks)
        syscall(SYS_munmap, blocks, capacity * sizeof *blocks);
}

static bool make_room(void)
{
    if (2 * books.block_count < books.capacity)
        return true;
    struct block *old = books.blocks;
    size_t old_capacity = books.capacity, capacity = old ? 2 * old_capacity : FIRST_CAPACITY;
    long table = syscall(SYS_mmap, NULL, capacity * sizeof *old, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (table == -1)
        return false;
    books.blocks = (struct block *)table; /* NOLINT(performance-no-int-to-ptr) */
    books.capacity = capacity;
    for (size_t i = 0; old && i < old_capacity; i++)
        if (old[i].address)
            *find_slot(old[i].address) = old[i];
    unmap_table(old, old_capacity);
    return true;
}

/* Later blocks of the same run move up, so that no search stops short at the hole. */
static void remove_block(struct block *block)
{
    size_t mask = books.capacity - 1, hole = (size_t)(block - books.blocks);
    for (size_t next = (hole + 1) & mask; books.blocks[next].address; next = (next + 1) & mask) {
        if (((next - home_slot(books.blocks[next].address)) & mask) >= ((next - hole) & mask)) {
            books.blocks[hole] = books.blocks[next];
            hole = next;
        }
    }
    books.blocks[hole].address = 0;
    books.block_count--;
}

void qb_ledger_allocate(const void *block, size_t requested, size_t size_class)
{
    if (!enter_to_add())
        return;
    if (make_room()) {
        *find_slot((uintptr_t)block) = (struct block){(uintptr_t)block, requested, size_class};
        books.block_count++;
        count_allocation(requested, size_class);
    } else {
        books.lost_track = true;
    }
    leave();
}

static size_t excess(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}

void qb_ledger_resize(const void *block, size_t requested, size_t size_class)
{
    if (!enter())
        return;
    struct block *known = find_block(block);
    if (known) {
        remove_bytes(excess(known->requested, requested), excess(known->size_class, size_class));
        add_bytes(excess(requested, known->requested), excess(size_class, known->size_class));
        *known = (struct block){known->address, requested, size_class};
    }
    leave();
    if (!known) /* an older block: count it as if it had moved */
        qb_ledger_allocate(block, requested, size_class);
}

void qb_ledger_free(const void *block)
{
    if (!enter())
        return;
    struct block *known = find_block(block);
    if (known) {
        books.totals.frees++;
        remove_bytes(known->requested, known->size_class);
        remove_block(known);
    }
    leave();
}

/* ---- Mappings, in whole pages ---- */

static struct range pages_of(const void *start, size_t bytes)
{
    size_t page = (size_t)getpagesize();
    return (struct range){(uintptr_t)start, (uintptr_t)start + (bytes + page - 1) / page * page};
}

static void keep_mapping(struct range range)
{
    if (range.start >= range.end)
        return;
    if (books.mapping_count < MAX_MAPPINGS)
        mappings[books.mapping_count++] = range;
    else
        books.lost_track = true;
}

void qb_ledger_map(const void *start, size_t bytes)
{
    if (!enter_to_add())
        return;
    struct range range = pages_of(start, bytes);
    keep_mapping(range);
    books.totals.mapped += range.end - range.start;
    count_allocation(range.end - range.start, range.end - range.start);
    leave();
}

bool qb_ledger_unmap(const void *start, size_t bytes)
{
    if (!enter())
        return false;
    struct range gone = pages_of(start, bytes);
    bool touched = false;
    for (size_t i = books.mapping_count; i-- > 0;) {
        struct range old = mappings[i];
        uintptr_t from = old.start > gone.start ? old.start : gone.start;
        uintptr_t to = old.end < gone.end ? old.end : gone.end;
        if (from >= to)
            continue;
        touched = true;
        mappings[i] = mappings[--books.mapping_count];
        keep_mapping((struct range){old.start, from});
        keep_mapping((struct range){to, old.end});
        books.totals.frees += from == old.start && to == old.end;
        remove_bytes(to - from, to - from);
    }
    leave();
    return touched;
}

/* ---- The whole ---- */

void qb_ledger_open(void)
{
    qb_ledger_close();
    pthread_mutex_lock(&lock);
    thread_label = QB_HEAP_NO_LABEL;
    books = (struct books){.totals.label_at_peak = QB_HEAP_NO_LABEL, .started = qb_wall_seconds()};
    is_open = true;
    leave();
}

void qb_ledger_close(void)
{
    if (!enter())
        return;
    is_open = false;
    unmap_table(books.blocks, books.capacity);
    leave();
}

void qb_heap_label(size_t label)
{
    thread_label = label;
}

void qb_heap_follow_only_frees(void)
{
    if (!enter())
        return;
    books.only_frees = true;
    leave();
}

bool qb_heap_read(struct qb_heap_profile *profile, struct qb_error *error)
{
    if (!enter())
        return qb_fail(error, "no heap profile is running");
    *profile = books.totals;
    profile->point_count = qb_timeline_points(&books.timeline, now(), profile->points);
    bool complete = !books.lost_track;
    leave();
    return complete || qb_fail(error, "the heap profiler had no memory to follow every block");
}
