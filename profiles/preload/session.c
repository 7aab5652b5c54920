/* How a process joins the books and leaves them, and what each stand-in does around its work. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

#include "kernels/memory.h"
#include "profiles/preload/preload.h"

struct qb_books qb_books;
_Thread_local struct qb_thread qb_thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_end;
static bool has_begun, is_whole_program, may_rejoin = true;
/* The books' state as it was last seen. The kernel clears this page in every child, so that one
 * which is made without fork()'s handlers enters nothing in its parent's name. */
static _Atomic enum qb_books_state never_joined, *state = &never_joined;
/* A thread's entry is good for one generation, which a fork or a new profile ends. */
static unsigned generation;
static _Thread_local struct {
    unsigned generation;
    size_t label;
    bool is_counted, holds_life, is_forking;
    int heir, heirs_number; /* the seat that its latest fork() kept for the child */
} self = {.label = QB_HEAP_NO_LABEL};

/* ---- The lock ---- */

/* A collector suspends threads with a signal, wherever they are, and may then call mmap(). So if
 * the lock's holder gets no time for two seconds, the profile is given up, and the program goes on.
 * Counted in waits rather than by the clock, so that Ctrl-Z does not look the same. */
static bool await_lock(void)
{
    enum { WAITS = 20, WAIT_NANOSECONDS = 100000000, SECOND = 1000000000 };
    double last = -1;
    for (int idle = 0; idle < WAITS;) {
        if (*state == QB_BOOKS_CLOSED)
            return false;
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += WAIT_NANOSECONDS;
        deadline = (struct timespec){deadline.tv_sec + deadline.tv_nsec / SECOND,
                                     deadline.tv_nsec % SECOND};
        if (pthread_mutex_timedlock(&lock, &deadline) == 0)
            return true;
        const double seconds = qb_cpu_seconds_of_thread(lock.__data.__owner);
        idle = seconds == last ? idle + 1 : 0;
        last = seconds;
    }
    if (atomic_exchange(state, QB_BOOKS_CLOSED) != QB_BOOKS_CLOSED)
        qb_books.front->fault = QB_SUSPENDED;
    return false;
}

bool qb_lock(void)
{
    if (pthread_mutex_trylock(&lock) != 0 && !await_lock())
        return false;
    if (*state != QB_BOOKS_CLOSED && *state != qb_books.front->state)
        *state = qb_books.front->state;
    if (*state != QB_BOOKS_CLOSED)
        return true;
    qb_unlock(); /* from here on, the next profile may open the books again */
    return false;
}

void qb_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* ---- Threads ---- */

/* Returns whether it is new to this generation. */
static bool follow_thread(bool may_take)
{
    const bool is_new = self.generation != generation;
    if (is_new) {
        struct qb_heap_profile *totals = &qb_books.front->totals;
        const size_t count = qb_add(&totals->thread_count, 1);
        qb_thread.entry = &totals->threads[qb_min(count, QB_HEAP_MAX_THREADS) - 1];
        qb_thread.entry->id = gettid();
        qb_thread.entry->process = qb_own_seat()->number - 1;
        self.generation = generation;
        self.is_counted = false;
    }
    if (may_take && !self.is_counted) {
        pthread_setspecific(thread_end, &self);
        qb_audit_count_thread(1);
        self.is_counted = true;
    }
    return is_new;
}

/* Only the end of the whole process may leave `alive` abandoned. */
static void end_thread(void *unused)
{
    (void)unused;
    if (self.holds_life)
        pthread_mutex_unlock(&qb_own_seat()->alive);
    self.holds_life = false;
    if (qb_enter(NULL)) {
        qb_audit_count_thread(-self.is_counted);
        qb_leave();
    }
}

/* ---- Processes ---- */

/* With the lock, or in a process that has no other thread. */
static void take_seat(int seat, bool is_forked)
{
    const bool inherits = is_forked && qb_holder_bit(qb_books.seat) && qb_holder_bit(seat);
    qb_books.seat = seat;
    may_rejoin = !is_whole_program && !is_forked;
    self.holds_life = !may_rejoin && pthread_mutex_lock(&qb_own_seat()->alive) == 0;
    qb_own_seat()->process = getpid();
    generation++;
    qb_stacks_begin(is_forked);
    qb_ledger_begin(inherits);
    qb_ranges_begin(is_forked);
    qb_audit_begin(is_forked, is_whole_program);
    follow_thread(true);
    *state = qb_books.front->state;
}

/* The child's seat is made ready beforehand, since the parent may end before the child has run. */
static void before_fork(void)
{
    int saved = errno;
    self.is_forking = qb_enter(NULL);
    if (self.is_forking && (self.heir = qb_reserve_seat(&qb_books)) >= 0) {
        self.heirs_number = (int)qb_books.front->seats[self.heir].number;
        qb_ledger_share_blocks();
        qb_ranges_pass_on(self.heir);
        qb_pass_on(&qb_books, self.heir);
    }
    errno = saved;
}

static void after_fork_in_parent(void)
{
    if (self.is_forking)
        qb_leave();
}

static void after_fork_in_child(void)
{
    *state = QB_BOOKS_CLOSED;
    self.holds_life = may_rejoin = false;
    if (!self.is_forking)
        return;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (self.heir >= 0) {
        take_seat(self.heir, true);
        qb_audit_after();
    }
    qb_thread.is_inside = false;
}

/* Says who the seat was kept for, in case that child never gets to take it. */
EXPORTED pid_t fork(void)
{
    self.heirs_number = 0;
    const pid_t child = qb_next()->fork();
    if (child != 0 && self.heirs_number && qb_enter(NULL)) {
        atomic_compare_exchange_strong(&qb_books.front->seats[self.heir].process,
                                       &(int){-self.heirs_number},
                                       child > 0 ? child : QB_NO_SUCH_PROCESS);
        qb_leave();
    }
    return child;
}

/* Once, before the first profile. */
static void prepare_process(void)
{
    void *page = qb_map_unseen(sizeof *state, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page) {
        syscall(SYS_madvise, page, sizeof *state, MADV_WIPEONFORK);
        state = page;
    }
    /* This starts the allocator, whose fork handlers must be older than ours. */
    qb_next()->free(qb_next()->malloc(1));
    qb_stand_in_for_allocator();
    pthread_key_create(&thread_end, end_thread);
    at_quick_exit(qb_settle);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static bool join(int file)
{
    *state = QB_BOOKS_CLOSED;
    qb_books_unmap(&qb_books);
    if (!qb_books_map(&qb_books, file) || qb_books.front->state == QB_BOOKS_CLOSED)
        return false;
    qb_end_earlier_seat(&qb_books);
    const int seat = qb_reserve_seat(&qb_books);
    if (seat >= 0)
        take_seat(seat, false);
    return seat >= 0;
}

static int open_inherited_books(void)
{
    const char *path = getenv(QB_BOOKS_VARIABLE);
    return path ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

/* A sanitizer would take our locks and tables for the program's, so we keep out of its way. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
extern __attribute__((weak)) const char __asan_init, __hwasan_init, __lsan_init, __msan_init,
    __tsan_init;
static bool has_sanitizer(void)
{
    return &__asan_init || &__hwasan_init || &__lsan_init || &__msan_init || &__tsan_init;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* The first call comes before there is a second thread. */
static void begin(void)
{
    has_begun = true;
    prepare_process();
    const int file = open_inherited_books();
    is_whole_program = file >= 0;
    if (is_whole_program) {
        join(file);
        close(file);
    }
}

/* ---- Around each call ---- */

static bool lock_for(const void *caller)
{
    if (!has_begun && environ && !has_sanitizer())
        begin();
    const enum qb_books_state before = *state;
    if (before == QB_BOOKS_CLOSED)
        return false;
    const uint64_t unseen = qb_audit_unseen();
    const bool may_take = caller && before == QB_BOOKS_OPEN;
    struct qb_trace trace;
    if (may_take)
        qb_trace_stack(&trace, caller);
    if (!qb_lock())
        return false;
    qb_thread.stack = 0;
    if (may_take && *state == QB_BOOKS_OPEN && !(qb_thread.stack = qb_stack_of(&trace)))
        return false;
    qb_books.label = self.label;
    qb_audit_before(follow_thread(may_take) ? 0 : unseen);
    return true;
}

bool qb_enter(const void *caller)
{
    if (qb_thread.is_inside)
        return false;
    int saved = errno;
    qb_thread.is_inside = true;
    qb_thread.is_inside = lock_for(caller);
    errno = saved;
    return qb_thread.is_inside;
}

void qb_leave(void)
{
    qb_audit_after();
    qb_unlock();
    qb_thread.is_inside = false;
}

__attribute__((constructor)) static void at_start(void)
{
    if (qb_enter(NULL))
        qb_leave();
    const int file = has_sanitizer() ? open_inherited_books() : -1;
    if (file >= 0 && qb_books_map(&qb_books, file))
        qb_books.front->fault = QB_SANITIZER;
    if (file >= 0)
        close(file);
    if (qb_books.front && qb_books.front->pipes[0])
        setvbuf(stdout, NULL, _IOLBF, 0);
}

/* ---- A process that profiles a part of itself ---- */

static bool join_own_books(int file)
{
    qb_thread.is_inside = true;
    pthread_mutex_lock(&lock);
    const bool has_joined = has_begun && may_rejoin && join(file);
    self.label = QB_HEAP_NO_LABEL;
    pthread_mutex_unlock(&lock);
    qb_thread.is_inside = false;
    return has_joined;
}

static void set_label(size_t value)
{
    self.label = value;
}

EXPORTED const struct qb_profiler qb_profiler = {join_own_books, set_label, qb_settle};
