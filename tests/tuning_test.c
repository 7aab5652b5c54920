/* What the native backend chooses for a machine: it is named, can be forced, and changes no bit. */
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/backends/numa.h"
#include "bench/backends/tuning.h"
#include "bench/gate/inputs.h"
#include "kernels/cpu.h"
#include "kernels/random.h"
#include "kernels/shares.h"
#include "tests/support/matrices.h"

enum { MAX_M = 150, N = 13 * 16 + 3, K = 2304 };

static float x[MAX_M * K];

static void multiply(const struct qb_kernel *kernel, const struct qb_tensor *weights, size_t m,
                     size_t threads, float *y)
{
    struct qb_workspace workspace = {0};
    memset(y, 0xFF, m * N * sizeof(float));
    assert_true(qb_gemm(kernel, weights, x, m, y, threads, &workspace, &(struct qb_error){""}));
    free(workspace.memory);
}

/* Tiny caches force many batches, sections and slabs on a small product. */
static void no_cache_size_or_way_of_fetching_changes_a_bit(void **state)
{
    (void)state;
    static const uint32_t types[] = {QB_Q4_1, QB_Q6_K, QB_F16, QB_BF16};
    static const size_t tokens[] = {1, 7, MAX_M};
    static float usual[MAX_M * N], other[MAX_M * N];
    for (size_t token = 0; token < MAX_M; token++)
        gate_base_row(GATE_REALISTIC, token, 0, K, x + token * K);
    for (size_t i = 0; i < QB_COUNT(types) * QB_COUNT(tokens); i++) {
        const struct qb_tensor rows = gaussian_matrix(types[i / QB_COUNT(tokens)], N, K),
                               weights = converted(&rows, QB_LAYOUT_ORDERED);
        const size_t m = tokens[i % QB_COUNT(tokens)];
        struct qb_kernel kernel;
        assert_true(qb_kernel_init(&kernel, qb_tier_best(qb_cpu_features()), rows.type,
                                   qb_default_activations(rows.type), weights.layout,
                                   &(struct qb_error){""}));
        multiply(&kernel, &weights, m, 1, usual);
        for (size_t way = 0; way < 4; way++) {
            kernel.l1_bytes = kernel.l2_bytes = (size_t)2048 << 3 * way;
            kernel.fetch = (struct qb_fetch){3 * way + 3, way * 300, way * 700, way % 2 * 5000};
            multiply(&kernel, &weights, m, 1 + way % 2 * 4, other);
            assert_memory_equal(other, usual, m * N * sizeof(float));
        }
    }
}

/* What the backend says of its tuning, or why it did not open. */
static const char *tuning_for(struct qb_host host, const char *forced)
{
    static char message[256];
    const struct qb_backend *native = qb_backend_entry();
    const struct qb_tensor matrix = gaussian_matrix(QB_Q4_0, 16, 32);
    struct qb_plan plan = {.size = sizeof plan};
    void *context, *prepared;
    host.message = message;
    host.message_size = sizeof message;
    setenv("QUANTBENCH_TUNING", forced, 1);
    if (native->open(&host, &context) != QB_OK)
        return message;
    const struct qb_weights weights = {sizeof weights, QB_Q4_0, matrix.data, 16, 32, NULL};
    assert_int_equal(native->prepare(context, &weights, &prepared), QB_OK);
    native->describe(prepared, 1, &plan);
    const char *tuning = format_text("%s", plan.tuning);
    native->release(prepared);
    native->close(context);
    return tuning;
}

static void the_choice_is_named_and_can_be_forced(void **state)
{
    (void)state;
    const struct qb_host host = {.size = sizeof host, .l2_bytes = 6 << 20};
    const char *all = "streams=5,lead=100,direct_lead=200,batch_bytes=300";
    assert_string_equal(tuning_for(host, all), all);
    assert_contains(tuning_for(host, " Streams=7, "), "streams=7,");
    assert_contains(tuning_for(host, "streams=7,k_streams=8,float_streams=9"), "streams=7,");
    assert_contains(tuning_for(host, ""), "batch_bytes=3145728");
    assert_contains(tuning_for(host, "streams=13"), "streams is a whole number from 1 to 12");
    assert_contains(tuning_for(host, "lead=-1"), "QUANTBENCH_TUNING: 'lead=-1'");
    assert_contains(tuning_for(host, "lead=1k"), "QUANTBENCH_TUNING: 'lead=1k'");
    assert_contains(tuning_for(host, "speed=9"), "'speed=9' is none of streams=N");

    struct qb_host released = host;
    released.size = offsetof(struct qb_host, l1_bytes);
    released.l2_bytes = 14 << 20;
    const char *tuning = tuning_for(released, "");
    assert_contains(tuning, "batch_bytes=");
    assert_lacks(tuning, "batch_bytes=7340032");
}

/* A machine whose best way is `*best`, and where each step away from it costs 8%. Its pace changes
 * from round to round, a time is off by up to 10%, and one in twenty is interrupted. */
static double noisy_time(void *best, size_t way, size_t round)
{
    static struct qb_random random = {1};
    const int own = (int)way, wanted = (int)*(size_t *)best;
    const double steps = abs(own / 6 - wanted / 6) + abs(own % 6 - wanted % 6);
    const double noise = 0.9 + 0.002 * (double)qb_random_below(&random, 100);
    return (1 + 0.08 * steps) * noise * (double)(1 + round % 3) *
           (qb_random_below(&random, 20) ? 1 : 5);
}

static double no_time(void *unused, size_t way, size_t round)
{
    (void)unused;
    return round == 0 && way < 2 ? 1 : NAN;
}

static void the_trials_find_any_machines_best_way(void **state)
{
    (void)state;
    size_t found = 0;
    for (size_t i = 0; i < 10 * TRIAL_WAYS; i++)
        found +=
            trials_choose(TRIAL_WAYS, 12, noisy_time, &(size_t){i % TRIAL_WAYS}) == i % TRIAL_WAYS;
    assert_in_range(found, 10 * TRIAL_WAYS * 19 / 20, 10 * TRIAL_WAYS);
    assert_int_equal(trials_choose(TRIAL_WAYS, 12, no_time, NULL), 12);
}

static void threads_of_one_node_get_adjacent_shares(void **state)
{
    (void)state;
    for (size_t threads = 1; threads <= 63; threads++) {
        uint64_t shares = 0;
        for (size_t thread = 0; thread < threads; thread++) {
            const size_t share = qb_share_of(thread, threads, 2);
            shares |= (uint64_t)1 << share;
            assert_int_equal(2 * share / threads, thread % 2);
        }
        assert_int_equal(shares, ((uint64_t)1 << threads) - 1);
    }
}

enum { NODES = 2, PAGES = 2 * NODES };

static uint8_t *pages;
static size_t page_bytes;
static volatile int first_touched_on[PAGES];

/* Records what decides a page's node: the CPU that touches it first. */
static void on_first_touch(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    const size_t page = (size_t)((uint8_t *)info->si_addr - pages) / page_bytes;
    first_touched_on[page] = sched_getcpu();
    mprotect(pages + page * page_bytes, page_bytes, PROT_READ | PROT_WRITE);
}

static void each_part_of_the_weights_is_first_touched_from_its_node(void **state)
{
    (void)state;
    cpu_set_t allowed;
    int cpus[NODES], found = 0;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && found < NODES; cpu--)
        if (CPU_ISSET((size_t)cpu, &allowed))
            cpus[found++] = cpu;
    if (found < NODES)
        skip();

    page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    pages = mmap(NULL, PAGES * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_first_touch, .sa_flags = SA_SIGINFO},
              &before);
    for (size_t page = 0; page < PAGES; page++)
        first_touched_on[page] = -1;
    numa_spread(&(struct qb_host){.cpus = cpus, .cpu_count = NODES}, NODES, pages,
                PAGES * page_bytes);
    sigaction(SIGSEGV, &before, NULL);
    for (size_t page = 0; page < PAGES; page++)
        assert_int_equal(first_touched_on[page], cpus[page * NODES / PAGES]);
    munmap(pages, PAGES * page_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_of_the_weights_is_first_touched_from_its_node),
        cmocka_unit_test(threads_of_one_node_get_adjacent_shares),
        cmocka_unit_test(no_cache_size_or_way_of_fetching_changes_a_bit),
        cmocka_unit_test(the_choice_is_named_and_can_be_forced),
        cmocka_unit_test(the_trials_find_any_machines_best_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
