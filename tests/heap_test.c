/* The profilers, on patterns whose answers are known. */
#include <dlfcn.h>
#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/random.h"
#include "profiles/heap.h"
#include "profiles/page_cache.h"
#include "profiles/process.h"
#include "tests/support/support.h"

enum { MIB = 1 << 20, THREADS = 4 };

static struct qb_heap_profile profile;
static struct qb_error error;

/* Keeps the compiler from dropping an allocation that is never used. */
static void *used(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static void start(void)
{
    if (qb_heap_start(&error))
        return;
    assert_contains(error.message, "sanitizer");
    assert_false(qb_heap_read(&profile, &error));
    skip();
}

static void stop(void)
{
    bool complete = qb_heap_read(&profile, &error);
    qb_heap_stop();
    assert_true(complete);
    if (!qb_heap_check(&profile, NULL, &error))
        fail_msg("%s", error.message);
}

static void every_call_is_counted_as_requested_and_as_rounded(void **state)
{
    (void)state;
    void *aligned = NULL;
    start();
    free(used(malloc(100)));
    free(used(calloc(3, 1000)));
    free(used(aligned_alloc(64, 640)));
    if (posix_memalign(&aligned, 64, 64 * MIB + 64) == 0)
        free(aligned);
    stop();
    assert_int_equal(profile.requested.allocated, 100 + 3000 + 640 + 64 * MIB + 64);
    assert_int_equal(profile.size_class.allocated, 112 + 3072 + 640 + 80 * MIB);
    assert_int_equal(profile.requested.peak, 64 * MIB + 64);
    assert_int_equal(profile.size_class.peak, 80 * MIB);
    assert_int_equal(profile.requested.live + profile.size_class.live, 0);
    assert_int_equal(profile.blocks.allocated, profile.requested.allocated);
    assert_int_equal(profile.threads[0].jemalloc.allocated, profile.size_class.allocated);
    assert_int_equal(profile.threads[0].jemalloc.freed, profile.size_class.allocated);
    assert_int_equal(profile.allocations, 4);
    assert_int_equal(profile.frees, 4);
}

static void an_older_block_hides_nothing_and_a_leak_stays(void **state)
{
    (void)state;
    static void *older, *leak;
    older = used(malloc(MIB));
    start();
    free(older);
    leak = used(realloc(NULL, 1000));
    leak = used(realloc(leak, 1010)); /* in place */
    leak = used(realloc(leak, 5000)); /* moved, but still one block */
    stop();
    free(leak);
    assert_int_equal(profile.requested.peak, 5000);
    assert_int_equal(profile.requested.allocated, 5000);
    assert_int_equal(profile.requested.live, 5000);
}

static void a_short_spike_keeps_its_label_and_its_point(void **state)
{
    (void)state;
    enum { BLOCKS = 20000, SPIKE_AT = 12345 };
    static void *blocks[BLOCKS];
    struct qb_random random = {1};
    start();
    for (size_t i = 0; i < BLOCKS; i++) {
        qb_heap_label(i);
        blocks[i] = malloc(10);
        if (i == SPIKE_AT)
            free(used(malloc(MIB)));
    }
    for (size_t left = BLOCKS; left; left--) {
        size_t chosen = qb_random_below(&random, left);
        free(blocks[chosen]);
        blocks[chosen] = blocks[left - 1];
    }
    stop();
    assert_int_equal(profile.requested.live, 0);
    assert_int_equal(profile.requested.peak, 10 * (SPIKE_AT + 1) + MIB);
    assert_int_equal(profile.label_at_peak, SPIKE_AT);
    size_t points_at_peak = 0;
    for (size_t i = 1; i < profile.point_count; i++) {
        assert_true(profile.points[i].seconds >= profile.points[i - 1].seconds);
        points_at_peak += profile.points[i].bytes == profile.requested.peak;
    }
    assert_int_equal(points_at_peak, 1);
}

static pthread_barrier_t barrier;

static void *hold_a_block(void *bytes)
{
    pthread_barrier_wait(&barrier); /* all exist */
    pthread_barrier_wait(&barrier); /* the profile runs */
    void *block = used(malloc(*(size_t *)bytes));
    pthread_barrier_wait(&barrier);
    free(block);
    return NULL;
}

static void threads_add_up_to_one_peak(void **state)
{
    (void)state;
    static size_t sizes[THREADS] = {1000, 2000, 4000, 8000};
    pthread_t threads[THREADS];
    start();
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, hold_a_block, &sizes[i]);
    pthread_barrier_wait(&barrier);
    start();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    stop();
    assert_int_equal(profile.requested.peak, 15000);
    assert_int_equal(profile.thread_count, 1 + THREADS);
    uint64_t seen = 0;
    for (size_t i = 1; i <= THREADS; i++) {
        assert_int_equal(profile.threads[i].allocations, 1);
        assert_int_equal(profile.threads[i].freed, profile.threads[i].allocated);
        seen |= profile.threads[i].allocated / 1000;
    }
    assert_int_equal(seen, 15);
}

static atomic_bool is_done;

static void *churn(void *unused)
{
    for (size_t i = 0; !is_done; i++)
        free(used(realloc(used(malloc(1 + i % 5000)), 1 + i % 7000)));
    return unused;
}

static void a_profile_may_start_and_stop_while_threads_allocate(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    start();
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    size_t faults = 0;
    for (size_t i = 0; i < 500; i++) {
        qb_heap_stop();
        faults += !qb_heap_start(&error);
        usleep(100);
        faults += !qb_heap_read(&profile, &error) || !qb_heap_check(&profile, NULL, &error) ||
                  profile.requested.peak > THREADS * (5000 + 7000);
    }
    is_done = true;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    stop();
    assert_int_equal(faults, 0);
    assert_int_equal(profile.requested.live, 0);
}

/* A sanitizer's build has no jemalloc to link with. */
#pragma weak mallocx
#pragma weak xallocx
#pragma weak sdallocx

static void jemallocs_own_functions_are_counted(void **state)
{
    (void)state;
    start();
    void *block = mallocx(MIB, MALLOCX_ALIGN(4096));
    size_t shrunk = xallocx(block, MIB / 2, 0, 0);
    sdallocx(block, shrunk, MALLOCX_ALIGN(4096));
    void *kept = used(malloc(16 * MIB));
    stop();
    free(kept);
    assert_int_equal(profile.requested.allocated, 17 * MIB);
    assert_int_equal(profile.requested.live, 16 * MIB);
    assert_in_range(profile.jemalloc.allocated, 16 * MIB, 20 * MIB);
    assert_true(profile.jemalloc.active >= profile.jemalloc.allocated &&
                profile.jemalloc.resident >= profile.jemalloc.active &&
                profile.jemalloc.mapped >= profile.jemalloc.active);
}

/* Asked for by name, only this obsolete function of jemalloc's goes past the profiler. */
static void a_block_that_bypasses_the_profiler_is_noticed(void **state)
{
    (void)state;
    void *(*direct)(size_t) = dlsym(dlopen("libjemalloc.so.2", RTLD_NOW | RTLD_NOLOAD), "valloc");
    start();
    free(used(malloc(1)));
    free(direct(32 * MIB));
    assert_true(qb_heap_read(&profile, &error));
    qb_heap_stop();
    assert_false(qb_heap_check(&profile, NULL, &error));
    assert_contains(error.message, "disagree by 32.");
}

static char *map_anonymous(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void anonymous_mappings_count_and_may_be_trimmed(void **state)
{
    (void)state;
    start();
    char *mapping = used(memset(map_anonymous(8 * MIB), 1, 8 * MIB));
    munmap(mapping + MIB, 2 * MIB);
    munmap(mapping + 7 * MIB, MIB);
    stop();
    munmap(mapping, MIB);
    munmap(mapping + 3 * MIB, 4 * MIB);
    assert_int_equal(profile.requested.allocated, 8 * MIB);
    assert_int_equal(profile.blocks.allocated, 0);
    assert_int_equal(profile.requested.peak, 8 * MIB);
    assert_int_equal(profile.requested.live, 5 * MIB);
}

static void the_kernel_sees_touched_pages(void **state)
{
    (void)state;
    struct qb_rss before, during, after;
    struct qb_thread_usage first, second;
    assert_true(qb_rss_reset_peak());
    assert_true(qb_rss_read("/proc/self", &before));
    assert_int_equal(qb_thread_usages(getpid(), &first, 1), 1);
    char *mapping = map_anonymous(64 * MIB);
    used(memset(mapping, 1, 32 * MIB));
    assert_true(qb_rss_read("/proc/self", &during));
    munmap(mapping, 64 * MIB);
    assert_true(qb_rss_read("/proc/self", &after));
    assert_int_equal(qb_thread_usages(getpid(), &second, 1), 1);

    assert_in_range(during.anonymous - before.anonymous, 28 * MIB, 44 * MIB);
    assert_in_range(after.peak - before.peak, 28 * MIB, 44 * MIB);
    assert_true(qb_rss_reset_peak() && qb_rss_read("/proc/self", &after));
    assert_true(after.peak < during.peak - 16 * MIB);
    assert_int_equal(second.id, getpid());
    assert_true(second.minor_faults > first.minor_faults && second.cpu_seconds > first.cpu_seconds);
}

/* As Linux 6.1 shows a process whose threads have yet to hand in their counts. */
static void rss_comes_from_the_pages_and_not_from_counters_that_lag(void **state)
{
    (void)state;
    struct qb_rss rss;
    scratch_text("7/status",
                 "Name:\tx\nVmHWM:\t 4000 kB\nRssAnon:\t 3000 kB\nRssFile:\t 1000 kB\n");
    scratch_text("7/smaps_rollup",
                 "0-1 [rollup]\nRss: 9000 kB\nPss: 8000 kB\nAnonymous: 7000 kB\n");
    assert_true(qb_rss_read(scratch_path("7"), &rss));
    assert_int_equal(rss.anonymous, 7000 * 1024);
    assert_int_equal(rss.file, 2000 * 1024);
    assert_int_equal(rss.peak, 9000 * 1024);
}

static void eviction_is_verified(void **state)
{
    (void)state;
    static const char bytes[MIB / 4];
    int file = open(scratch_file("cached", bytes, sizeof bytes), O_RDONLY);
    double share;
    void *held = mmap(NULL, sizeof bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    assert_false(qb_page_cache_evict(file, sizeof bytes, &error));
    assert_contains(error.message, "stays in the page cache");
    munmap(held, sizeof bytes);
    if (strstr(error.message, "tmpfs"))
        skip();
    assert_true(qb_page_cache_evict(file, sizeof bytes, &error));
    assert_true(qb_page_cache_fill(file, sizeof bytes, &error));
    assert_true(qb_page_cache_share(file, sizeof bytes, &share, &error) && share == 1);
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_is_counted_as_requested_and_as_rounded),
        cmocka_unit_test(an_older_block_hides_nothing_and_a_leak_stays),
        cmocka_unit_test(a_short_spike_keeps_its_label_and_its_point),
        cmocka_unit_test(threads_add_up_to_one_peak),
        cmocka_unit_test(a_profile_may_start_and_stop_while_threads_allocate),
        cmocka_unit_test(jemallocs_own_functions_are_counted),
        cmocka_unit_test(a_block_that_bypasses_the_profiler_is_noticed),
        cmocka_unit_test(anonymous_mappings_count_and_may_be_trimmed),
        cmocka_unit_test(the_kernel_sees_touched_pages),
        cmocka_unit_test(rss_comes_from_the_pages_and_not_from_counters_that_lag),
        cmocka_unit_test(eviction_is_verified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
