#include "profiles/page_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

bool qb_page_cache_share(int file, uint64_t size, double *share, struct qb_error *error)
{
    unsigned char resident[1 << 14];
    size_t page = (size_t)getpagesize(), pages = (size + page - 1) / page, cached = 0;
    for (size_t first = 0; first < pages; first += sizeof resident) {
        size_t count = pages - first < sizeof resident ? pages - first : sizeof resident;
        void *window = mmap(NULL, count * page, PROT_READ, MAP_SHARED, file, (off_t)(first * page));
        if (window == MAP_FAILED)
            return qb_fail(error, "cannot map the file for mincore(): %s", strerror(errno));
        int failure = mincore(window, count * page, resident) == 0 ? 0 : errno;
        munmap(window, count * page);
        if (failure)
            return qb_fail(error, "mincore() failed: %s", strerror(failure));
        for (size_t i = 0; i < count; i++)
            cached += resident[i] & 1;
    }
    *share = pages ? (double)cached / (double)pages : 0;
    return true;
}

/* Linux calls every page of a file cached unless the caller owns it or may write it. */
static bool mincore_may_lie(int file)
{
    struct stat status;
    return geteuid() != 0 && fstat(file, &status) == 0 && status.st_uid != geteuid();
}

static const char *why_pages_stay(int file)
{
    struct statfs system;
    if (fstatfs(file, &system) == 0 && system.f_type == TMPFS_MAGIC)
        return "it is on tmpfs; copy it to a disk";
    if (mincore_may_lie(file))
        return "Linux shows the cache only to the file's owner; use a copy of your own";
    return "another process may have it mapped";
}

bool qb_page_cache_evict(int file, uint64_t size, struct qb_error *error)
{
    /* Pages that are being read ahead are passed over, so one try may not do. */
    enum { TRIES = 5, PAUSE_MICROSECONDS = 20000 };
    double share = 1;
    fdatasync(file); /* dirty pages stay too */
    for (int try = 0; try < TRIES; try++) {
        posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
        if (!qb_page_cache_share(file, size, &share, error))
            return false;
        if (share == 0)
            return true;
        usleep(PAUSE_MICROSECONDS);
    }
    return qb_fail(error, "%.3g%% of the file stays in the page cache: %s", 100 * share,
                   why_pages_stay(file));
}

bool qb_page_cache_fill(int file, uint64_t size, struct qb_error *error)
{
    double share;
    if (!mincore_may_lie(file) && qb_page_cache_share(file, size, &share, error) && share == 1)
        return true;
    char buffer[1 << 16];
    for (uint64_t offset = 0; offset < size; offset += sizeof buffer)
        if (pread(file, buffer, sizeof buffer, (off_t)offset) < 0)
            return qb_fail(error, "cannot read the file: %s", strerror(errno));
    return true;
}
