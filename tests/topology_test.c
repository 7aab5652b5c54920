#include <hwloc.h>
#include <sched.h>
#include <stdlib.h>

#include "profiles/system.h"
#include "profiles/topology.h"
#include "tests/support/support.h"

static struct qb_topology open_with(const char *variable, const char *value)
{
    struct qb_topology topology;
    struct qb_error error;
    setenv(variable, value, 1);
    bool opened = qb_topology_open(&topology, &error);
    unsetenv(variable);
    assert_true(opened);
    return topology;
}

#define assert_order(topology, ...)                                \
    do {                                                           \
        const int order[] = {__VA_ARGS__};                         \
        assert_int_equal((topology).cpu_count, QB_COUNT(order));   \
        assert_memory_equal((topology).cpus, order, sizeof order); \
    } while (0)

static void two_sockets_alternate_and_siblings_come_last(void **state)
{
    (void)state;
    struct qb_topology topology =
        open_with("HWLOC_SYNTHETIC",
                  "pack:2 numa:1 l3:2(size=32MiB) l2:2(size=1MiB) l1d:1(size=48KiB) core:1 pu:2");
    assert_order(topology, 0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15);
    assert_false(topology.is_this_system);
    assert_int_equal(topology.usable_cores, 8);
    size_t threads[QB_MAX_SWEEP];
    assert_int_equal(qb_topology_sweep(&topology, threads), 5);
    assert_memory_equal(threads, ((size_t[]){1, 2, 4, 8, 16}), 5 * sizeof *threads);
    assert_int_equal(topology.packages, 2);
    assert_int_equal(topology.numa_nodes, 2);
    assert_int_equal(topology.l1d_bytes, 48 << 10);
    assert_int_equal(topology.l2_bytes, 1 << 20);
    assert_int_equal(topology.l3_bytes, 32 << 20);
    assert_int_equal(topology.cache_bytes, (4 * 32 + 8) << 20);
    qb_topology_close(&topology);
}

static void a_bare_machine_is_swept_up_to_its_last_core(void **state)
{
    (void)state;
    struct qb_topology topology = open_with("HWLOC_SYNTHETIC", "pu:6");
    size_t threads[QB_MAX_SWEEP];
    assert_int_equal(qb_topology_sweep(&topology, threads), 4);
    assert_memory_equal(threads, ((size_t[]){1, 2, 4, 6}), 4 * sizeof *threads);
    assert_int_equal(topology.cache_bytes, 0);
    qb_topology_close(&topology);
}

/* Two slow cores, CPUs 0 and 2, then two fast ones with two threads each. */
static const char *write_hybrid_machine(void)
{
    const char *path = scratch_path("hybrid.xml");
    hwloc_topology_t hwloc;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    hwloc_topology_init(&hwloc);
    hwloc_topology_set_synthetic(hwloc, "pack:1 core:4 pu:2");
    hwloc_topology_load(hwloc);
    hwloc_bitmap_from_ulong(set, 0xF5);
    hwloc_topology_restrict(hwloc, set, 0);
    for (int fast = 0; fast < 2; fast++) {
        hwloc_bitmap_from_ulong(set, fast ? 0xF0 : 0x05);
        assert_int_equal(hwloc_cpukinds_register(hwloc, set, fast, 0, NULL, 0), 0);
    }
    assert_int_equal(hwloc_topology_export_xml(hwloc, path, 0), 0);
    hwloc_bitmap_free(set);
    hwloc_topology_destroy(hwloc);
    return path;
}

static void fast_cores_come_first_then_slow_ones_then_siblings(void **state)
{
    (void)state;
    struct qb_topology topology = open_with("HWLOC_XMLFILE", write_hybrid_machine());
    assert_order(topology, 4, 6, 0, 2, 5, 7);
    assert_int_equal(topology.cores, 4);
    qb_topology_close(&topology);
}

static size_t allowed_cpus(void)
{
    cpu_set_t set;
    assert_int_equal(sched_getaffinity(0, sizeof set, &set), 0);
    return (size_t)CPU_COUNT(&set);
}

static void binding_is_real_and_an_affinity_mask_is_respected(void **state)
{
    (void)state;
    struct qb_topology whole, masked;
    struct qb_error error;
    assert_true(qb_topology_open(&whole, &error));
    assert_int_equal(whole.cpu_count, allowed_cpus());
    size_t last = whole.cpu_count - 1;

    assert_true(qb_topology_pin(&whole, last + whole.cpu_count));
    assert_int_equal(sched_getcpu(), whole.cpus[last]);
    assert_true(qb_topology_open(&masked, &error));
    assert_order(masked, whole.cpus[last]);
    qb_topology_close(&masked);

    assert_true(qb_topology_confine(&whole, 1));
    assert_int_equal(allowed_cpus(), 1);
    assert_int_equal(sched_getcpu(), whole.cpus[0]);
    assert_true(qb_topology_release(&whole));
    assert_int_equal(allowed_cpus(), whole.cpu_count);
    qb_topology_close(&whole);
}

static void version_2_limits_are_inherited_and_cache_gives_way(void **state)
{
    (void)state;
    scratch_text("v2/proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   50 kB\n");
    assert_int_equal(qb_available_memory_under(scratch_path("v2")), 50 << 10);
    assert_true(qb_cpu_quota_under(scratch_path("v2")) == 0);

    scratch_text("v2/proc/self/cgroup", "0::/jobs/one\n");
    scratch_text("v2/sys/fs/cgroup/jobs/one/memory.max", "max\n");
    scratch_text("v2/sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n");
    scratch_text("v2/sys/fs/cgroup/jobs/cpu.max", "150000 100000\n");
    scratch_text("v2/sys/fs/cgroup/jobs/memory.max", "9000\n");
    scratch_text("v2/sys/fs/cgroup/jobs/memory.current", "5000\n");
    scratch_text("v2/sys/fs/cgroup/jobs/memory.stat", "inactive_file 300\nactive_file 20\n");
    assert_int_equal(qb_available_memory_under(scratch_path("v2")), 4320);
    scratch_text("v2/sys/fs/cgroup/jobs/memory.high", "6000\n");
    assert_int_equal(qb_available_memory_under(scratch_path("v2")), 1320);
    scratch_text("v2/sys/fs/cgroup/jobs/memory.high", "10000\n");
    assert_int_equal(qb_available_memory_under(scratch_path("v2")), 4320);
    assert_true(qb_cpu_quota_under(scratch_path("v2")) == 1.5);
    scratch_text("v2/sys/fs/cgroup/jobs/cpu.stat", "nr_throttled 9\nthrottled_usec 250000\n");
    assert_float_equal(qb_throttled_seconds_under(scratch_path("v2")), 0.25, 1e-6);
}

static void version_1_limits_are_found_at_a_containers_root(void **state)
{
    (void)state;
    scratch_text("v1/proc/self/cgroup", "4:memory:/host/a\n3:cpuset:/\n2:cpu,cpuacct:/b\n0::/\n");
    scratch_text("v1/sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n");
    scratch_text("v1/sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
    scratch_text("v1/sys/fs/cgroup/cpu/b/cpu.cfs_quota_us", "-1\n");
    scratch_text("v1/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    scratch_text("v1/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    assert_int_equal(qb_available_memory_under(scratch_path("v1")), 8000);

    char mode[QB_HUGE_PAGE_MODE_SIZE];
    scratch_text("v1/sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n");
    qb_huge_page_mode_under(scratch_path("v1"), mode);
    assert_string_equal(mode, "madvise");
    qb_huge_page_mode_under(scratch_path("v2"), mode);
    assert_string_equal(mode, "never");
    assert_true(qb_cpu_quota_under(scratch_path("v1")) == 4);
    scratch_text("v1/sys/fs/cgroup/cpu/cpu.stat", "nr_throttled 9\nthrottled_time 500000000\n");
    assert_float_equal(qb_throttled_seconds_under(scratch_path("v1")), 0.5, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_sockets_alternate_and_siblings_come_last),
        cmocka_unit_test(a_bare_machine_is_swept_up_to_its_last_core),
        cmocka_unit_test(binding_is_real_and_an_affinity_mask_is_respected),
        cmocka_unit_test(fast_cores_come_first_then_slow_ones_then_siblings),
        cmocka_unit_test(version_2_limits_are_inherited_and_cache_gives_way),
        cmocka_unit_test(version_1_limits_are_found_at_a_containers_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
