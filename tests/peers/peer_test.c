/* That the peer which $PEER names is timed at its best. `make check-peers` runs it for each. */
#include <dlfcn.h>
#include <glob.h>
#include <jemalloc/jemalloc.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "bench/abi/quantbench_backend.h"
#include "kernels/cpu.h"
#include "profiles/topology.h"
#include "tests/support/matrices.h"

enum { M = 16, N = 256, K = 512 };

static const char *peer;
static const struct qb_backend *backend;
static struct qb_topology topology;
static struct qb_host host;
static void *context;

static int open_peer(void **unused)
{
    (void)unused;
    static char message[256];
    assert_non_null(peer = getenv("PEER"));
    void *library = dlopen(build_path(format_text("lib/quantbench/%s.so", peer)), RTLD_NOW);
    assert_non_null(library);
    void *symbol = dlsym(library, "qb_backend_entry");
    const struct qb_backend *(*entry)(void);
    memcpy(&entry, &symbol, sizeof entry);
    backend = entry();
    assert_true(qb_topology_open(&topology, &(struct qb_error){""}));
    host = (struct qb_host){sizeof host,        "",      topology.cpus,
                            topology.cpu_count, message, .message_size = sizeof message};
    assert_int_equal(backend->open(&host, &context), QB_OK);
    return 0;
}

static int close_peer(void **unused)
{
    (void)unused;
    if (backend->close)
        backend->close(context);
    qb_topology_close(&topology);
    return 0;
}

static void *prepare(size_t n)
{
    const uint32_t type = strcmp(peer, "blas") == 0 ? QB_F32 : QB_Q8_0;
    const struct qb_weights weights = {
        sizeof weights, type, gaussian_matrix(type, n, K).data, n, K, NULL};
    void *prepared;
    assert_int_equal(backend->prepare(context, &weights, &prepared), QB_OK);
    return prepared;
}

/* Returns how many bytes the call allocated. */
static uint64_t multiply(void *prepared, size_t m, int threads)
{
    static float x[M * K], y[M * N];
    uint64_t before, after;
    size_t size = sizeof before;
    assert_int_equal(mallctl("thread.allocated", &before, &size, NULL, 0), 0);
    assert_int_equal(backend->multiply(context, prepared, x, m, y, threads), QB_OK);
    assert_int_equal(mallctl("thread.allocated", &after, &size, NULL, 0), 0);
    return after - before;
}

/* As in a model, where a layer's matrices take turns, and so do prompts and single tokens. */
static void nothing_is_built_again_when_products_alternate(void **unused)
{
    (void)unused;
    void *const matrices[] = {prepare(N), prepare(N / 2)};
    const size_t tokens[] = {M, M, 1, 1};
    uint64_t repeated[QB_COUNT(tokens)];
    for (size_t i = 0; i < QB_COUNT(tokens); i++)
        for (size_t call = 0; call < 4; call++)
            repeated[i] = multiply(matrices[i % 2], tokens[i], 1);
    for (size_t i = 0; i < QB_COUNT(tokens); i++)
        assert_in_range(multiply(matrices[i % 2], tokens[i], 1), 0, repeated[i]);
    backend->release(matrices[0]);
    backend->release(matrices[1]);
}

static bool is_pinned_to(pid_t thread, int cpu)
{
    cpu_set_t set;
    return sched_getaffinity(thread, sizeof set, &set) == 0 && CPU_COUNT(&set) == 1 &&
           CPU_ISSET((size_t)cpu, &set);
}

static bool some_thread_is_pinned_to(int cpu)
{
    glob_t tasks;
    bool found = false;
    assert_int_equal(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++)
        found |= is_pinned_to((pid_t)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10), cpu);
    globfree(&tasks);
    return found;
}

/* A worker binds its whole process anew at each change, as this does. */
static void threads_stay_pinned_when_their_count_alternates(void **unused)
{
    (void)unused;
    if (topology.cpu_count < 2)
        skip();
    void *matrix = prepare(N);
    for (size_t turn = 0; turn < 5; turn++) {
        const size_t threads = 2 - turn % 2;
        assert_true(qb_topology_confine(&topology, threads));
        multiply(matrix, M, (int)threads);
        assert_true(is_pinned_to(0, topology.cpus[0]));
        assert_true(some_thread_is_pinned_to(topology.cpus[threads - 1]));
    }
    backend->release(matrix);
    assert_true(qb_topology_release(&topology));
}

static json_t *measure(const char *types, const char *more)
{
    const struct execution run =
        RUN("quantbench-gemm", "--backends", peer, "--types", types, "--shapes=64x256",
            "--tokens=64", "--threads=1", "--benchmark_dry_run", "--benchmark_format=json", more);
    assert_status(run, 0);
    return parse_json(run.out);
}

static void only_for(const char *name)
{
    if (strcmp(peer, name) != 0)
        skip();
}

static void onnxruntime_owns_up_to_its_fallback(void **unused)
{
    (void)unused;
    only_for("onnxruntime");
    const json_t *best = measure("q4_0,q8_0,q4_k,q6_k", NULL),
                 *level_0 = measure("q4_0,q8_0", "--activations=f32");
    assert_null(json_object_get(find_row(best, "/Q4_0/"), "warning"));
    assert_null(json_object_get(find_row(best, "/Q8_0/"), "warning"));
    assert_null(json_object_get(find_row(level_0, "/Q4_0/"), "warning"));
    assert_contains(text_at(find_row(best, "/Q4_K/"), "warning"), "decodes the whole matrix");
    assert_contains(text_at(find_row(best, "/Q6_K/"), "warning"), "decodes the whole matrix");
    assert_contains(text_at(find_row(level_0, "/Q8_0/"), "warning"), "decodes the whole matrix");
}

static void onednn_narrows_activations_where_the_cpu_gains(void **unused)
{
    (void)unused;
    only_for("onednn");
    if (!(qb_cpu_features() & QB_CPU_AVX2))
        skip();
    const json_t *best = measure("bf16,q8_0", NULL);
    if (qb_cpu_features() & QB_CPU_AVX512_BF16)
        assert_string_equal(text_at(find_row(best, "/BF16/"), "activations"), "bf16");
    if (qb_cpu_features() & QB_CPU_AVX512_VNNI)
        assert_string_equal(text_at(find_row(best, "/Q8_0/"), "activations"), "int8");
    assert_int_equal(count_rows(measure("bf16,q8_0", "--activations=f32"), "SKIPPED"), 0);
}

/* Before 1.0, its K types took several times as long for many tokens. */
static void ggml_is_no_older_than_1_0(void **unused)
{
    (void)unused;
    only_for("ggml");
    assert_true(strtol(backend->version, NULL, 10) >= 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_built_again_when_products_alternate),
        cmocka_unit_test(threads_stay_pinned_when_their_count_alternates),
        cmocka_unit_test(onnxruntime_owns_up_to_its_fallback),
        cmocka_unit_test(onednn_narrows_activations_where_the_cpu_gains),
        cmocka_unit_test(ggml_is_no_older_than_1_0),
    };
    return cmocka_run_group_tests(tests, open_peer, close_peer);
}
