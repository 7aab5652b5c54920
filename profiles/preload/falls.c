/* What must be settled before the heap falls: a peak is always just before a fall. */
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "profiles/preload/preload.h"

static uint64_t fallen;     /* from the highest since the last count */
static long faults_counted; /* this process's page faults by then */

/* ---- Touched pages ---- */

static long faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

bool qb_has_faulted(void)
{
    return faults() != faults_counted;
}

void qb_forget_count(void)
{
    faults_counted = -1;
}

void qb_count_own_pages(void)
{
    const long now = faults();
    if (now != faults_counted)
        qb_look_at_seat(&qb_books, qb_books.seat);
    faults_counted = now;
}

/* With vast or countless mappings that are partly touched, counting at every fall would take longer
 * than the program. So it gets a share of the time, most of which is kept for the large falls. */
static bool count_all_pages(bool is_large)
{
    struct qb_front *front = qb_books.front;
    if (front->pools[QB_MAPPINGS].last == 0)
        return true;
    if (1e-9 * (double)front->looking >
        0.1 + (qb_wall_seconds() - front->started) / (is_large ? 2 : 16))
        return false;
    if (front->seat_count > 1 || qb_has_faulted()) {
        const double before = qb_thread_cpu_seconds();
        qb_count_own_pages();
        qb_look_at_others(&qb_books);
        qb_add(&front->looking, (uint64_t)(1e9 * (qb_thread_cpu_seconds() - before)));
    }
    return true;
}

/* ---- The awaited line ---- */

static bool has_unread_output(int file)
{
    int bytes = 0;
    struct stat status;
    return ioctl(file, FIONREAD, &bytes) == 0 && bytes > 0 && fstat(file, &status) == 0 &&
           (status.st_ino == qb_books.front->pipes[0] || status.st_ino == qb_books.front->pipes[1]);
}

/* A program may say that it is ready, and then free everything at once. The profile is to end with
 * what it held at that line, so the watcher gets a moment to read it. */
static void await_watcher(void)
{
    const struct qb_front *front = qb_books.front;
    for (int i = 0; i < 10000 && front->watcher != QB_NOT_WATCHING && front->state == QB_BOOKS_OPEN;
         i++) {
        if (!has_unread_output(STDOUT_FILENO) && !has_unread_output(STDERR_FILENO) &&
            front->watcher != QB_READING)
            return;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
    }
}

/* ---- Falls ---- */

void qb_before_fall(uint64_t bytes)
{
    fallen += bytes;
    if (fallen < QB_SMALL_FALL)
        return;
    if (fallen / QB_SMALL_FALL != (fallen - bytes) / QB_SMALL_FALL)
        await_watcher();
    if (count_all_pages(fallen >= qb_books.front->totals.requested.live / 64))
        fallen = 0;
}

void qb_after_rise(uint64_t bytes)
{
    fallen = qb_excess(fallen, bytes);
}

void qb_before_end(void)
{
    await_watcher();
    count_all_pages(true);
    qb_count_own_pages();
}
