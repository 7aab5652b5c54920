/* How many pages of a mapping are in use. Touching a page is no call that could be followed, so
 * they are counted in the kernel's page map, by the process itself or by any other. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernels/memory.h"
#include "profiles/books.h"

/* ---- The page map ---- */

/* Bits of an entry, as proc(5) has them. */
static const uint64_t PRESENT = 1ULL << 63, SWAPPED = 1ULL << 62, IN_FILE = 1ULL << 61,
                      EXCLUSIVE = 1ULL << 56;
enum { BATCH = 512 };

/* Of this process if `process` is 0. Through syscall(), since the C library's wrappers would let a
 * thread be cancelled in free(). */
static int open_proc(int process, const char *name)
{
    char path[40];
    if (process)
        snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    else
        snprintf(path, sizeof path, "/proc/thread-self/%s", name);
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static void close_proc(int file)
{
    if (file >= 0)
        syscall(SYS_close, file);
}

/* The first page from `start` on that may be in use. A runtime can reserve a terabyte, which takes
 * seconds to read entry by entry. This is PAGEMAP_SCAN, which Linux has since 6.7. */
static uintptr_t skip_hole(int map, uintptr_t start, uintptr_t end)
{
    enum { PRESENT_OR_SWAPPED = 1 << 3 | 1 << 4 };
    struct {
        uint64_t start, end, categories;
    } found = {.start = end};
    struct {
        uint64_t size, flags, start, end, walk_end, results, result_count, most_pages;
        uint64_t inverted, all_of, any_of, returned;
    } scan = {.size = sizeof scan,
              .start = start,
              .end = end,
              .results = (uintptr_t)&found,
              .result_count = 1,
              .most_pages = 1,
              .any_of = PRESENT_OR_SWAPPED};
    return ioctl(map, _IOWR('f', 16, scan), &scan) < 0 ? start : found.start;
}

/* A process that has changed its user or its root cannot open its own map, and asks mincore(). */
static bool read_entries(int map, uintptr_t start, size_t count, bool is_file,
                         uint64_t entries[BATCH])
{
    const size_t page = (size_t)getpagesize(), bytes = count * sizeof *entries;
    unsigned char resident[BATCH];
    if (map >= 0)
        return syscall(SYS_pread64, map, entries, bytes, start / page * sizeof *entries) ==
               (long)bytes;
    if (is_file || syscall(SYS_mincore, start, count * page, resident) != 0)
        return false;
    for (size_t i = 0; i < count; i++)
        entries[i] = resident[i] & 1 ? PRESENT | EXCLUSIVE : 0;
    return true;
}

/* A private page that is not this process's alone is the kernel's page of zeros, which was only
 * read; or else it is from before a fork. */
static bool is_in_use(const struct qb_range *range, uint64_t entry)
{
    if (!(entry & (PRESENT | SWAPPED)))
        return false;
    return range->object ||
           (!(entry & IN_FILE) && ((entry & (EXCLUSIVE | SWAPPED)) || range->inherited));
}

static uint64_t count_in(int map, const struct qb_range *range, qb_page_visitor *visit, void *user)
{
    const size_t page = (size_t)getpagesize();
    uint64_t entries[BATCH], touched = 0;
    for (uintptr_t start = range->start; start < range->end;) {
        const uint64_t before = touched;
        size_t count = qb_min(BATCH, qb_divide_up(range->end - start, page));
        if (!read_entries(map, start, count, range->is_file, entries))
            break;
        for (size_t i = 0; i < count; i++) {
            if (!is_in_use(range, entries[i]))
                continue;
            touched++;
            if (visit)
                visit(user, start + i * page);
        }
        start += BATCH * page;
        if (touched == before && start < range->end && map >= 0)
            start = skip_hole(map, start, range->end);
    }
    return touched;
}

uint64_t qb_count_touched(const struct qb_range *range, qb_page_visitor *visit, void *user)
{
    int map = open_proc(0, "pagemap");
    uint64_t touched = count_in(map, range, visit, user);
    close_proc(map);
    return touched;
}

uint64_t qb_count_resident(uintptr_t start, uintptr_t end)
{
    return count_in(-1, &(struct qb_range){.start = start, .end = end}, NULL, NULL);
}

/* ---- Records ---- */

static const uint64_t CHANGING = UINT64_MAX;

uint32_t qb_publish(struct qb_books *books, int seat, struct qb_range range)
{
    uint32_t index = qb_claim(books, QB_MAPPINGS, CHANGING);
    if (!index) {
        books->front->fault = QB_NO_ROOM;
        return 0;
    }
    struct qb_mapping *mapping = qb_record(books, QB_MAPPINGS, index);
    mapping->range = range;
    mapping->sides[0] = mapping->sides[1] = 0;
    mapping->count += QB_ONE_USE + range.touched;
    mapping->owner = 1 + (unsigned)seat;
    books->front->seats[seat].publications++;
    return index;
}

struct qb_range qb_withdraw(struct qb_books *books, uint32_t index)
{
    struct qb_mapping *mapping = qb_record(books, QB_MAPPINGS, index);
    struct qb_range range = mapping->range;
    mapping->owner = CHANGING;
    range.touched =
        atomic_exchange(&mapping->count, (mapping->count / QB_ONE_USE + 1) * QB_ONE_USE) %
        QB_ONE_USE;
    mapping->owner = 0;
    return range;
}

/* ---- Looking ---- */

/* A copy of a record. Its owner may withdraw it at any moment, and `count` then no longer fits. */
struct look {
    struct qb_books *books;
    uint32_t index;
    uint64_t count;
    struct qb_range range;
};

/* Whether this is a mapping of that seat which may have gained pages. */
static bool begin_look(struct look *look, struct qb_books *books, uint32_t index, int seat)
{
    const struct qb_mapping *mapping = qb_record(books, QB_MAPPINGS, index);
    const uint64_t count = mapping->count;
    if (mapping->owner != 1 + (unsigned)seat || books->front->state != QB_BOOKS_OPEN)
        return false;
    *look = (struct look){books, index, count, mapping->range};
    return !look->range.is_dormant &&
           qb_pages(count % QB_ONE_USE).requested < look->range.end - look->range.start;
}

static void enter_shared_page(void *user, uintptr_t page)
{
    const struct look *look = user;
    const struct qb_mapping *mapping = qb_record(look->books, QB_MAPPINGS, look->index);
    if (mapping->count / QB_ONE_USE == look->count / QB_ONE_USE)
        qb_set_touched(look->books, look->range.object,
                       look->range.first_page + (page - look->range.start) / (size_t)getpagesize(),
                       true);
}

static void finish_look(struct look *look, int map)
{
    const uint64_t touched =
        count_in(map, &look->range, look->range.object ? enter_shared_page : NULL, look);
    struct qb_mapping *mapping = qb_record(look->books, QB_MAPPINGS, look->index);
    for (uint64_t seen = look->count; seen / QB_ONE_USE == look->count / QB_ONE_USE;) {
        const uint64_t more = qb_excess(touched, seen % QB_ONE_USE);
        if (!atomic_compare_exchange_strong(&mapping->count, &seen, seen + more))
            continue;
        if (more && !look->range.object)
            qb_books_add_pages(look->books, look->range.stack, more);
        return;
    }
}

void qb_look_at_mapping(struct qb_books *books, uint32_t index)
{
    struct look look;
    if (!begin_look(&look, books, index, books->seat))
        return;
    int map = open_proc(0, "pagemap");
    finish_look(&look, map);
    close_proc(map);
}

void qb_look_at_seat(struct qb_books *books, int seat)
{
    struct qb_seat *owner = &books->front->seats[seat];
    const int process = owner->process;
    int map = -1;
    struct look look;
    for (uint32_t i = process > 0 ? books->front->pools[QB_MAPPINGS].last : 0; i > 0; i--) {
        if (!begin_look(&look, books, i, seat))
            continue;
        if (map < 0)
            map = open_proc(seat == books->seat ? 0 : process, "pagemap");
        /* The map of a process that now runs another program is not the one that we want. */
        if (seat != books->seat && (map < 0 || owner->process != process || qb_has_ended(owner)))
            break;
        finish_look(&look, map);
    }
    close_proc(map);
}

/* It goes up whenever a process may have gained a page. 0 if that is not known. */
static uint64_t progress_of(const struct qb_seat *seat)
{
    enum { MINOR_FAULTS = 10, MAJOR_FAULTS = 12 };
    char line[512] = "";
    const int file = open_proc(seat->process, "stat");
    const bool is_known = syscall(SYS_read, file, line, sizeof line - 1) > 0;
    close_proc(file);
    const uint64_t faults = qb_stat_field(line, MINOR_FAULTS) + qb_stat_field(line, MAJOR_FAULTS);
    return is_known ? seat->publications + faults : 0;
}

void qb_look_at_others(struct qb_books *books)
{
    for (int i = 0; i < (int)books->front->seat_count; i++) {
        struct qb_seat *seat = &books->front->seats[i];
        if (i == books->seat || seat->process <= 0 || !seat->publications)
            continue;
        const uint64_t progress = progress_of(seat);
        if (!progress || progress != seat->progress_seen)
            qb_look_at_seat(books, i);
        seat->progress_seen = progress;
    }
}
