/* The books of a heap profile: shared memory, into which every profiled process enters what it
 * allocates, so that the peak of their sum is known and outlasts a process that is killed.
 *
 * Any process may be stopped or killed at any moment, so none ever depends on another's lock: each
 * figure changes in one atomic step. Private to profiles/. Nothing here calls malloc().
 *
 *   books.c    the memory, and the totals
 *   holders.c  the processes, and what several of them hold together
 *   touched.c  how much of a mapping is in use */
#ifndef QB_PROFILES_BOOKS_H
#define QB_PROFILES_BOOKS_H

#include <pthread.h>
#include <stdatomic.h>

#include "profiles/heap.h"

/* Gives a profiled program the path of its books. */
#define QB_BOOKS_VARIABLE "QUANTBENCH_BOOKS"

enum {
    QB_MAX_SEATS = 1 << 12,
    QB_MAX_STACKS = 1 << 20,
    QB_STACK_DEPTH = 12,
    QB_PATH_BITS = 16,
    QB_PATH_BYTES = 1 << 10,
    QB_CHUNK_PAGES = 1 << 10,
};

/* Bytes that come or go together. `blocks` is `requested`, or 0 for pages of a mapping. */
struct qb_amount {
    uint64_t requested, size_class, blocks;
};

/* A return address. */
struct qb_frame {
    uint64_t path : QB_PATH_BITS; /* of its library, in QB_PATHS; 0 if it has none */
    uint64_t offset : 64 - QB_PATH_BITS;
};

/* One way in which one process got to malloc(). */
struct qb_stack {
    uint32_t older, depth;                  /* `older` links the stacks of its process */
    struct qb_frame frames[QB_STACK_DEPTH]; /* the innermost first */
    uint64_t allocated, allocations, live;
    /* Brought up to date only when `live` changes, so that a new peak costs nothing: `peak` is the
     * number of the peak that it was noted for. */
    uint64_t at_peak, peak;
    struct qb_amount unshared; /* the blocks that no other process has inherited */
};

/* A block or a page from before a fork. It counts once, while any process holds it. */
struct qb_inherited {
    _Atomic uint64_t holders; /* a bit for each seat; 0 in a free record */
    uint32_t stack;
    struct qb_amount amount;
};

/* A piece of a shared memory object. Its pages count once, while any process maps a part of it. */
struct qb_chunk {
    _Atomic uint64_t holders, key;
    uint32_t stack, next; /* in its bucket */
    _Atomic uint64_t touched[QB_CHUNK_PAGES / 64];
};

/* A range of one process's addresses. */
struct qb_range {
    uintptr_t start, end;
    uint64_t object, first_page; /* for shared memory: its name, and where in it the range starts */
    uint64_t touched;            /* pages, as last counted */
    uint64_t inherited;          /* those of them that are shares */
    uint32_t stack;
    bool is_file;    /* of which only the written copies are memory */
    bool is_dormant; /* its protection has never let it gain a page */
};

#define QB_ONE_USE ((uint64_t)1 << 40)

/* A range where any process can count its pages. The range is fixed while it is there. */
struct qb_mapping {
    _Atomic uint64_t owner; /* 1 + its seat; 0 in a free record */
    _Atomic uint64_t count; /* of its touched pages, plus QB_ONE_USE for each use of the record */
    struct qb_range range;
    uint32_t sides[2]; /* in its owner's tree */
};

/* One program in one process, from fork() or exec() to its end. */
struct qb_seat {
    _Atomic int process; /* 0 if the seat is free; negative while it is kept for a child */
    /* A thread of the process holds this robust mutex, which the kernel marks when the process ends
     * or runs another program. So the others learn of that without a system call. */
    pthread_mutex_t alive;
    unsigned number;                      /* counting from 1, as for `process_count` */
    uint32_t newest_stack, unknown_stack; /* the latter for calls that cannot be traced */
    uint64_t explained, own_bytes;        /* its part of `explained` below; the profiler's own */
    _Atomic uint64_t publications, progress_seen; /* by which others spare themselves a look */
};

/* Arrays that grow. Record 0 of each stands for none. */
enum qb_pool { QB_PATHS, QB_STACKS, QB_SHARES, QB_MAPPINGS, QB_CHUNKS, QB_POOLS };

/* The part of the books that has a fixed size. */
struct qb_front {
    _Atomic enum qb_books_state { QB_BOOKS_CLOSED, QB_BOOKS_OPEN, QB_BOOKS_ONLY_FREES } state;
    enum qb_books_fault { QB_NO_FAULT, QB_NO_ROOM, QB_SANITIZER, QB_SUSPENDED } fault;
    /* Whether somebody waits for a line of the program's output, and the inodes of its pipes. */
    _Atomic enum qb_watcher { QB_NOT_WATCHING, QB_WATCHING, QB_READING } watcher;
    uint64_t pipes[2];
    double started;

    struct qb_heap_profile totals;
    uint64_t peak;      /* goes up with each new peak of the requested bytes */
    uint64_t explained; /* the anonymous memory that the living processes can account for */
    uint64_t looking;   /* nanoseconds that the program has spent on counting pages */
    uint64_t locked_stack_bytes; /* after mlockall(), all of each thread's stack is resident */
    struct qb_timeline timeline;
    uint64_t marked;          /* the bytes of its latest point */
    pthread_mutex_t marking;  /* the timeline; whoever finds it taken leaves a point out */
    pthread_mutex_t sweeping; /* is waited for only until the deadline */
    struct timespec sweep_deadline;

    struct {
        _Atomic uint32_t last, cursor;
    } pools[QB_POOLS];
    _Atomic uint32_t chunk_buckets[1 << 12];
    _Atomic unsigned seat_count;
    struct qb_seat seats[QB_MAX_SEATS];
};

/* One process's view of the books, for one thread at a time. It maps only what is in use, so that a
 * program that limits its address space or locks its memory does not pay for the rest. */
struct qb_books {
    struct qb_front *front;
    struct qb_window {
        char *start;
        size_t bytes;
    } windows[QB_POOLS];
    int seat;     /* -1 for a reader */
    size_t label; /* for `label_at_peak` */
};

/* What the preloaded library exports, under the name `qb_profiler`. */
struct qb_profiler {
    bool (*join)(int file); /* leaves any earlier books. Fails within a program's profile */
    void (*label)(size_t label);
    void (*settle)(void); /* counts the pages that the process has touched */
};

static inline uint64_t qb_add(uint64_t *total, uint64_t more)
{
    return __atomic_add_fetch(total, more, __ATOMIC_SEQ_CST);
}

/* A hash of both, which is never 0. */
static inline uint64_t qb_mix(uint64_t hash, uint64_t word)
{
    hash = (hash * 0xD6E8FEB86659FD93U ^ word) * 0x9E3779B97F4A7C15U;
    return (hash ^ hash >> 29) | 1;
}

/* ---- books.c ---- */

/* Makes open books, and returns their descriptor, or -1. */
int qb_books_create(struct qb_books *books);
bool qb_books_map(struct qb_books *books, int file);
void qb_books_unmap(struct qb_books *books);
void qb_books_init_mutex(pthread_mutex_t *mutex);
/* mmap(), past the profiler's stand-in for it. NULL if it fails. */
void *qb_map_unseen(size_t bytes, int flags, int file, uint64_t offset);

/* A record stays in place until a later one of its pool is asked for. */
void *qb_record(struct qb_books *books, enum qb_pool pool, uint32_t index);
/* A zeroed record's index, or 0 if the pool is full. */
uint32_t qb_append(struct qb_books *books, enum qb_pool pool);
/* The same for a pool whose records are free while their first word is 0. Sets that to `word`. */
uint32_t qb_claim(struct qb_books *books, enum qb_pool pool, uint64_t word);

/* `fresh` is the part of the amount that counts as allocated: a resized block is not all new. */
void qb_books_add(struct qb_books *books, uint32_t stack, struct qb_amount amount,
                  struct qb_amount fresh);
void qb_books_remove(struct qb_books *books, uint32_t stack, struct qb_amount amount);
void qb_books_add_pages(struct qb_books *books, uint32_t stack, uint64_t pages);
struct qb_amount qb_pages(uint64_t count);
void qb_books_mark_timeline(struct qb_books *books);
/* Says how much anonymous memory a process can account for, beside its mappings. */
void qb_books_explain(struct qb_books *books, struct qb_seat *seat, uint64_t bytes);

/* Brings the books up to date first. Fails if they could not follow everything. */
bool qb_books_read(struct qb_books *books, struct qb_heap_profile *profile, struct qb_error *error);

/* ---- holders.c ---- */

enum { QB_NO_SUCH_PROCESS = INT32_MAX };

/* A free seat, which is kept under the negative of its number; or -1. */
int qb_reserve_seat(struct qb_books *books);
bool qb_has_ended(struct qb_seat *seat);
/* After exec(): ends the seat that this process had, if no mutex told of that. */
void qb_end_earlier_seat(struct qb_books *books);
/* Takes out of the books what only processes that have ended still held. */
void qb_books_sweep(struct qb_books *books);

/* 0 for a seat beyond the first 64, whose process holds nothing together with others. */
static inline uint64_t qb_holder_bit(int seat)
{
    return seat >= 0 && seat < 64 ? (uint64_t)1 << seat : 0;
}

/* Makes a child a holder of all that this process holds. */
void qb_pass_on(struct qb_books *books, int heir);
void qb_drop_share(struct qb_books *books, uint32_t index, int seat);

/* The chunk that has this page of an object. 0 if there is none, and it is not to be made. */
uint32_t qb_find_chunk(struct qb_books *books, uint64_t object, uint64_t page, bool may_make);
void qb_drop_chunk(struct qb_books *books, uint32_t index, int seat);
void qb_set_touched(struct qb_books *books, uint64_t object, uint64_t page, bool is_touched);

/* ---- touched.c ---- */

/* Sets a range out for a seat. Returns its record, or 0. */
uint32_t qb_publish(struct qb_books *books, int seat, struct qb_range range);
/* Takes it back, with its latest count. Neither changes the totals. */
struct qb_range qb_withdraw(struct qb_books *books, uint32_t index);
/* The pages that the totals have for this range alone. */
static inline uint64_t qb_unshared_pages(const struct qb_range *range)
{
    return range->object ? 0 : range->touched - range->inherited;
}

/* Counts the pages of a range of this process that are in use. `visit`, unless it is NULL, gets the
 * address of each. */
typedef void qb_page_visitor(void *user, uintptr_t page);
uint64_t qb_count_touched(const struct qb_range *range, qb_page_visitor *visit, void *user);
/* Enters the pages that were touched since the last look: in one mapping of this process, in all
 * of one process, or in those of every process but this one. */
void qb_look_at_mapping(struct qb_books *books, uint32_t index);
void qb_look_at_seat(struct qb_books *books, int seat);
void qb_look_at_others(struct qb_books *books);

/* How many pages of this process's memory are resident, by mincore(). 0 if it is not all mapped. */
uint64_t qb_count_resident(uintptr_t start, uintptr_t end);

#endif
