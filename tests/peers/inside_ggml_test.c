/* libggml-quantbench.so under ggml's scheduler, with the plug-in that $QUANTBENCH_BACKEND names.
 * Each graph is also computed by ggml's CPU backend alone, on plain weights. */
#include <fcntl.h>
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "kernels/memory.h"
#include "kernels/tier.h"
#include "profiles/process.h"
#include "tests/support/matrices.h"

#define LIBRARY build_path("lib/quantbench/libggml-quantbench.so")

enum { K = 256, N = 53, EXPERTS = 20, CHOSEN = 3, MAX_NODES = 256 };

static ggml_backend_dev_t device;
static ggml_backend_t ours, cpu, other;

static int load(void **unused)
{
    (void)unused;
    ggml_backend_load_all();
    assert_non_null(ggml_backend_load(LIBRARY));
    device = ggml_backend_dev_by_name("quantbench");
    ours = ggml_backend_dev_init(device, NULL);
    cpu = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
    other = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL);
    for (size_t i = 0; i < 3; i++) {
        ggml_backend_t backend = (ggml_backend_t[]){ours, cpu, other}[i];
        ggml_backend_set_n_threads_t set_threads;
        *(void **)&set_threads = ggml_backend_reg_get_proc_address(
            ggml_backend_dev_backend_reg(ggml_backend_get_device(backend)),
            "ggml_backend_set_n_threads");
        set_threads(backend, backend == ours ? 2 : 1);
    }
    return 0;
}

static struct ggml_context *new_context(void)
{
    const size_t bytes = MAX_NODES * ggml_tensor_overhead() + ggml_graph_overhead();
    return keep_until_exit(ggml_init((struct ggml_init_params){bytes, NULL, true}),
                           (void (*)(void *))ggml_free);
}

static struct ggml_tensor *new_tensor(ggml_backend_buffer_type_t place, enum ggml_type type,
                                      int64_t k, int64_t n, int64_t stack)
{
    struct ggml_context *context = new_context();
    struct ggml_tensor *tensor = ggml_new_tensor_3d(context, type, k, n, stack);
    keep_until_exit(ggml_backend_alloc_ctx_tensors_from_buft(context, place),
                    (void (*)(void *))ggml_backend_buffer_free);
    return tensor;
}

static struct ggml_tensor *input(enum ggml_type type, const void *data, int64_t k, int64_t n,
                                 int64_t stack)
{
    struct ggml_tensor *tensor = new_tensor(ggml_backend_cpu_buffer_type(), type, k, n, stack);
    ggml_backend_tensor_set(tensor, data, 0, ggml_nbytes(tensor));
    return tensor;
}

static struct ggml_tensor *activations(int64_t k, int64_t m, int64_t stack)
{
    return input(GGML_TYPE_F32, gaussian_matrix(QB_F32, (size_t)(m * stack), (size_t)k).data, k, m,
                 stack);
}

static struct ggml_tensor *empty_weights(enum ggml_type type, int64_t k, int64_t n, int64_t stack)
{
    struct ggml_tensor *tensor =
        new_tensor(ggml_backend_dev_buffer_type(device), type, k, n, stack);
    ggml_backend_buffer_set_usage(tensor->buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    return tensor;
}

/* The same weights in our buffer and in the CPU's. */
struct pair {
    struct ggml_tensor *held, *plain;
};

static struct pair new_pair(enum ggml_type type, int64_t stack)
{
    const void *blocks = gaussian_matrix(type, N * (size_t)stack, K).data;
    const struct pair pair = {empty_weights(type, K, N, stack), input(type, blocks, K, N, stack)};
    ggml_backend_tensor_set(pair.held, blocks, 0, ggml_nbytes(pair.held));
    return pair;
}

typedef struct ggml_tensor *builder(struct ggml_context *context, struct ggml_tensor *weights,
                                    int64_t m);

/* The output's values. It must be computed by `expected`, which is forced if it is `other`. */
static const float *compute(struct ggml_context *context, struct ggml_tensor *out,
                            ggml_backend_t expected)
{
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, out);
    ggml_backend_t backends[] = {other, ours, cpu};
    const int first = expected == other ? 0 : expected == ours ? 1 : 2;
    ggml_backend_sched_t scheduler =
        ggml_backend_sched_new(backends + first, NULL, 3 - first, MAX_NODES, false, true);
    if (expected == other)
        ggml_backend_sched_set_tensor_backend(scheduler, out, other);
    assert_true(ggml_backend_sched_alloc_graph(scheduler, graph));
    assert_int_equal(ggml_backend_sched_graph_compute(scheduler, graph), GGML_STATUS_SUCCESS);
    assert_ptr_equal(ggml_backend_sched_get_tensor_backend(scheduler, out), expected);
    assert_true(ggml_backend_buffer_is_host(out->buffer)); /* so that the CPU needs no copy */
    float *values = keep_until_exit(malloc(ggml_nbytes(out)), free);
    ggml_backend_tensor_get(out, values, 0, ggml_nbytes(out));
    ggml_backend_sched_free(scheduler);
    return values;
}

/* Each row by itself, to within `tolerance` of its length. */
static void assert_agree(builder *build, struct pair pair, int64_t m, ggml_backend_t expected,
                         double tolerance)
{
    struct ggml_context *first = new_context(), *second = new_context();
    struct ggml_tensor *out = build(first, pair.held, m);
    const float *got = compute(first, out, expected);
    const float *wanted = compute(second, build(second, pair.plain, m), cpu);
    for (int64_t row = 0; row < ggml_nrows(out); row++) {
        double error = 0, length = 0;
        for (int64_t i = row * out->ne[0]; i < (row + 1) * out->ne[0]; i++) {
            error = hypot(error, got[i] - wanted[i]);
            length = hypot(length, wanted[i]);
        }
        if (!(error <= tolerance * length))
            fail_msg("%s, %d tokens: row %d is off by %g of %g", ggml_type_name(pair.held->type),
                     (int)m, (int)row, error, length);
    }
}

static const double rounding = 0.03; /* both sides round the activations to int8 */

static struct ggml_tensor *product(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    return ggml_mul_mat(context, w, activations(K, m, w->ne[2]));
}

/* Some tokens choose one expert twice, and some experts are chosen by none. */
static struct ggml_tensor *choices(int64_t m)
{
    int32_t *ids = keep_until_exit(calloc((size_t)m * CHOSEN, sizeof *ids), free);
    for (int32_t i = 0; i < m * CHOSEN; i++)
        ids[i] = (i * i / 3 + i / 7) % (EXPERTS - 1);
    return input(GGML_TYPE_I32, ids, CHOSEN, m, 1);
}

static struct ggml_tensor *up_experts(struct ggml_context *context, struct ggml_tensor *w,
                                      int64_t m)
{
    return ggml_mul_mat_id(context, w, activations(K, 1, m), choices(m));
}

static struct ggml_tensor *down_experts(struct ggml_context *context, struct ggml_tensor *w,
                                        int64_t m)
{
    return ggml_mul_mat_id(context, w, activations(K, CHOSEN, m), choices(m));
}

static struct ggml_tensor *lookup(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    (void)m;
    return ggml_get_rows(context, w, input(GGML_TYPE_I32, (int32_t[]){N - 1, 0, 17, 17}, 4, 1, 1));
}

static void assert_reads_back(struct pair pair)
{
    const size_t bytes = ggml_nbytes(pair.plain), row = pair.plain->nb[1];
    const size_t spans[][2] = {{0, bytes}, {3, 1}, {row - 1, 17 * row + 5}, {bytes - row, row}};
    for (size_t i = 0; i < QB_COUNT(spans); i++) {
        uint8_t *out = test_malloc(spans[i][1]);
        ggml_backend_tensor_get(pair.held, out, spans[i][0], spans[i][1]);
        assert_memory_equal(out, (uint8_t *)pair.plain->data + spans[i][0], spans[i][1]);
        test_free(out);
    }
}

/* ggml multiplies neither Q8_1 nor Q8_K as weights. */
static void every_type_multiplies_and_reads_back(void **unused)
{
    (void)unused;
    size_t served = 0;
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        if (!qb_type_is_tuned(type) || type->id >= GGML_TYPE_COUNT || type->id == QB_Q8_1 ||
            type->id == QB_Q8_K)
            continue;
        const struct pair matrix = new_pair(type->id, 1), experts = new_pair(type->id, EXPERTS);
        for (int64_t m = 1; m <= 81; m *= 9) {
            assert_agree(product, matrix, m, ours, rounding);
            assert_agree(m == 9 ? down_experts : up_experts, experts, m, ours, rounding);
        }
        assert_agree(lookup, matrix, 0, ours, 0);
        assert_reads_back(matrix);
        assert_reads_back(experts);
        served++;
    }
    assert_true(served >= 25);
}

/* Three products with one input, of which the second has another type, and then one with another.
 */
static struct ggml_tensor *siblings(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    struct ggml_tensor *x = activations(K, 1, m), *ids = choices(m), *results[4];
    const struct pair second = new_pair(GGML_TYPE_Q6_K, EXPERTS);
    for (size_t i = 0; i < 4; i++)
        results[i] = ggml_mul_mat_id(
            context,
            i != 1                                   ? w
            : ggml_backend_buffer_is_host(w->buffer) ? second.plain
                                                     : second.held,
            i < 3 ? x
                  : ggml_view_3d(context, activations(2 * K, 1, m), K, 1, m, 8 * K, 8 * K, 4 * K),
            ids);
    struct ggml_tensor *all = results[3];
    for (size_t i = 3; i-- > 0;)
        all = ggml_concat(context, results[i], all, 1);
    return ggml_mul_mat(context, w,
                        ggml_repeat_4d(context, ggml_pad(context, all, K - N, 0, 0, 0), K,
                                       4 * CHOSEN, m * EXPERTS, 1));
}

static void neighbours_with_one_input_are_all_computed(void **unused)
{
    (void)unused;
    assert_agree(siblings, new_pair(GGML_TYPE_Q8_0, EXPERTS), 1, ours, 2 * rounding);
    assert_agree(siblings, new_pair(GGML_TYPE_Q8_0, EXPERTS), 12, ours, 2 * rounding);
}

static void write_both(struct pair pair, const uint8_t *bytes, size_t offset, size_t size)
{
    ggml_backend_tensor_set(pair.held, bytes + offset, offset, size);
    ggml_backend_tensor_set(pair.plain, bytes + offset, offset, size);
}

static void partial_writes_reach_the_product(void **unused)
{
    (void)unused;
    const struct pair pair = {empty_weights(GGML_TYPE_Q4_K, K, N, 1),
                              new_tensor(ggml_backend_cpu_buffer_type(), GGML_TYPE_Q4_K, K, N, 1)};
    const uint8_t *blocks = gaussian_matrix(QB_Q4_K, 2 * N, K).data;
    const size_t bytes = ggml_nbytes(pair.held), row = pair.held->nb[1];
    for (size_t offset = 0; offset < bytes; offset += 1001)
        write_both(pair, blocks, offset, qb_min(1001, bytes - offset));
    assert_agree(product, pair, 5, ours, rounding);

    write_both(pair, blocks + bytes, 7 * row, 20 * row);
    assert_agree(product, pair, 5, ours, rounding);
    ggml_backend_tensor_memset(pair.held, 0, 30 * row, 9 * row);
    ggml_backend_tensor_memset(pair.plain, 0, 30 * row, 9 * row);
    assert_agree(product, pair, 5, ours, rounding);
    assert_reads_back(pair);
    write_both(pair, blocks + bytes, 0, bytes);
    assert_agree(product, pair, 5, ours, rounding);
    ggml_backend_buffer_clear(pair.held->buffer, 0);
    ggml_backend_buffer_clear(pair.plain->buffer, 0);
    assert_agree(product, pair, 5, ours, 0);
}

static struct ggml_tensor *some_rows(struct ggml_context *context, struct ggml_tensor *w)
{
    return ggml_view_2d(context, w, K, 21, w->nb[1], 5 * w->nb[1]);
}

static struct ggml_tensor *of_rows(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    return product(context, some_rows(context, w), m);
}

static struct ggml_tensor *reshaped(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    return ggml_mul_mat(context, ggml_reshape_2d(context, w, K / 2, 2 * N),
                        activations(K / 2, m, 1));
}

static struct ggml_tensor *decoded(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    (void)m;
    return ggml_cast(context, w, GGML_TYPE_F32);
}

static void views_and_other_operations_see_plain_blocks(void **unused)
{
    (void)unused;
    builder *const consumers[] = {of_rows, reshaped, decoded};
    for (size_t i = 0; i < 2 * QB_COUNT(consumers); i++) {
        const struct pair pair = new_pair(GGML_TYPE_Q5_0, 1);
        if (i % 2)
            assert_agree(product, pair, 4, ours, rounding);
        assert_agree(consumers[i / 2], pair, 4, ours, 1e-6);
        assert_agree(product, pair, 4, ours, rounding);
    }

    const struct pair pair = new_pair(GGML_TYPE_Q5_0, 1);
    const struct pair views = {some_rows(new_context(), pair.held),
                               some_rows(new_context(), pair.plain)};
    ggml_backend_view_init(views.held);
    ggml_backend_view_init(views.plain);
    assert_reads_back(views);
    write_both(views, gaussian_matrix(QB_Q5_0, 21, K).data, 0, ggml_nbytes(views.held));
    assert_agree(product, pair, 4, ours, rounding);
}

/* As a BLAS or a GPU would, it takes whatever is in host memory for plain blocks. */
static void another_backend_gets_plain_blocks(void **unused)
{
    (void)unused;
    const struct pair pair = new_pair(GGML_TYPE_Q6_K, 1);
    assert_false(
        ggml_backend_supports_buft(other, ggml_backend_buffer_get_type(pair.held->buffer)));
    assert_agree(product, pair, 7, ours, rounding);
    assert_agree(product, pair, 7, other, 1e-6);
    assert_agree(of_rows, pair, 7, other, 1e-6);
    assert_false(ggml_backend_supports_op(ours, product(new_context(), pair.plain, 7)));
}

/* As llama.cpp asks before it loads a tensor. */
static bool is_wanted(builder *build, const char *name, enum ggml_type type, int64_t n)
{
    struct ggml_context *context = new_context();
    struct ggml_tensor *w = ggml_set_name(ggml_new_tensor_2d(context, type, K, n), name);
    w->buffer =
        keep_until_exit(ggml_backend_buft_alloc_buffer(ggml_backend_dev_buffer_type(device), 0),
                        (void (*)(void *))ggml_backend_buffer_free);
    return ggml_backend_dev_supports_op(device, build(context, w, 512));
}

static struct ggml_tensor *hinted(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    struct ggml_tensor *node = product(context, w, m);
    ggml_mul_mat_set_hint(node, GGML_HINT_SRC0_IS_HADAMARD);
    return node;
}

/* ggml does not read a matrix with this hint, so only ggml gives what it does for a false one. */
static void a_hinted_product_is_left_to_ggml(void **unused)
{
    (void)unused;
    const void *values = gaussian_matrix(QB_F32, K, K).data;
    const struct pair pair = {empty_weights(GGML_TYPE_F32, K, K, 1),
                              input(GGML_TYPE_F32, values, K, K, 1)};
    ggml_backend_tensor_set(pair.held, values, 0, ggml_nbytes(pair.held));
    assert_agree(hinted, pair, 3, ours, 0);
    assert_false(is_wanted(hinted, "rotation", GGML_TYPE_F32, K));
}

/* The second sibling may move up to the first, and the third may not: its input has changed. */
static struct ggml_tensor *scattered(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    struct ggml_tensor *x = ggml_scale(context, activations(K, m, 1), 1);
    struct ggml_tensor *first = ggml_scale(context, ggml_mul_mat(context, w, x), 3);
    struct ggml_tensor *sum = ggml_add(context, first, ggml_mul_mat(context, w, x));
    struct ggml_tensor *changed = ggml_scale_inplace(context, x, -2);
    sum = ggml_add(context, sum, ggml_view_2d(context, changed, N, m, x->nb[1], 0));
    return ggml_add(context, sum, ggml_mul_mat(context, w, x));
}

static void siblings_are_joined_only_where_that_is_safe(void **unused)
{
    (void)unused;
    assert_agree(scattered, new_pair(GGML_TYPE_Q8_0, 1), 2, ours, rounding);
}

static void it_leaves_the_rest_to_ggml(void **unused)
{
    (void)unused;
    assert_true(is_wanted(product, "output.weight", GGML_TYPE_Q4_0, N));
    assert_true(is_wanted(lookup, "token_embd.weight", GGML_TYPE_Q4_0, N));
    assert_false(is_wanted(lookup, "position_embd.weight", GGML_TYPE_Q4_0, N));
    assert_false(is_wanted(product, "cls.output.weight", GGML_TYPE_Q4_0, 2));
    assert_false(is_wanted(product, "output.weight", GGML_TYPE_I8, N));
    assert_false(is_wanted(decoded, "output.weight", GGML_TYPE_Q4_0, N));
}

static struct qb_rss rss_now(void)
{
    struct qb_rss rss;
    assert_true(qb_rss_read("/proc/self", &rss));
    return rss;
}

static size_t status_bytes(const char *key)
{
    const char *line = RUN("grep", key, format_text("/proc/%d/status", getpid())).out;
    return strtoull(line + strlen(key), NULL, 10) << 10;
}

enum { ROWS = 1 << 14, BYTES = ROWS * K / 32 * 34, SLACK = 3 << 20 };

/* As llama.cpp hands over a range of its file. It has been read, and lasts until exit. */
static struct ggml_tensor *mapped_weights(const struct qb_tensor *source, int64_t stack)
{
    static int files;
    const char *path = scratch_file(format_text("%d", files++), source->data, source->bytes);
    const int file = open(path, O_RDONLY);
    void *mapping = mmap(NULL, source->bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    close(file);
    struct ggml_tensor *w =
        ggml_new_tensor_3d(new_context(), GGML_TYPE_Q8_0, K, ROWS / stack, stack);
    ggml_backend_buffer_t buffer =
        keep_until_exit(ggml_backend_dev_buffer_from_host_ptr(device, mapping, BYTES, BYTES),
                        (void (*)(void *))ggml_backend_buffer_free);
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    ggml_backend_tensor_alloc(buffer, w, mapping);
    return w;
}

static void use(builder *build, struct ggml_tensor *w)
{
    struct ggml_context *context = new_context();
    compute(context, build(context, w, 1), ours);
}

/* The other plug-in cannot restore, so the plain blocks stay beside its own. */
static void need_native(void)
{
    if (getenv("QUANTBENCH_BACKEND"))
        skip();
}

static void loading_keeps_one_copy(void **unused)
{
    (void)unused;
    need_native();
    const struct qb_tensor source = gaussian_matrix(QB_Q8_0, ROWS, K);
    struct qb_rss before = rss_now();
    struct ggml_tensor *w = empty_weights(GGML_TYPE_Q8_0, K, ROWS, 1);
    ggml_backend_tensor_set(w, source.data, 0, BYTES);
    use(product, w);
    assert_true(rss_now().anonymous < before.anonymous + BYTES + SLACK);

    w = mapped_weights(&source, 1);
    before = rss_now();
    use(lookup, w);
    assert_true(rss_now().anonymous < before.anonymous + BYTES / 2); /* it stays in its file */
    use(product, w);
    use(lookup, w);
    assert_true(rss_now().file + BYTES / 4 * 3 < before.file);
    assert_memory_equal(w->data, source.data, BYTES);
}

static void the_copy_in_use_is_locked(void **unused)
{
    (void)unused;
    need_native();
    const struct qb_tensor source = gaussian_matrix(QB_Q8_0, ROWS, K);
    struct ggml_tensor *w = mapped_weights(&source, 1);
    if (mlock(w->data, BYTES) != 0)
        skip();
    const struct qb_rss before = rss_now();
    use(product, w);
    assert_true(rss_now().file + BYTES / 4 * 3 < before.file);
    assert_in_range(status_bytes("VmLck:"), BYTES, BYTES + (1 << 16));

    use(product, mapped_weights(&source, 1)); /* another model, which is not to be locked */
    assert_in_range(status_bytes("VmLck:"), BYTES, BYTES + (1 << 16));

    munlockall();
    assert_int_equal(mlock(source.data, 1), 0); /* as llama.cpp's host buffer is, without mmap */
    ggml_backend_tensor_set(empty_weights(GGML_TYPE_Q8_0, K, ROWS, 1), source.data, 0, BYTES);
    assert_in_range(status_bytes("VmLck:"), BYTES, BYTES + (1 << 16));
    munlockall();
}

static struct ggml_tensor *second_weights;

static struct ggml_tensor *of_both(struct ggml_context *context, struct ggml_tensor *w, int64_t m)
{
    return ggml_add(context, ggml_reshape_1d(context, product(context, w, m), ROWS),
                    product(context, second_weights, m));
}

/* There is room for one of two tensors: the dense one, although the experts come first. */
static void what_does_not_fit_is_multiplied_in_its_file(void **unused)
{
    (void)unused;
    need_native();
    const struct qb_tensor source = gaussian_matrix(QB_Q8_0, ROWS, K);
    const struct pair experts = {mapped_weights(&source, 4),
                                 input(GGML_TYPE_Q8_0, source.data, K, ROWS / 4, 4)},
                      dense = {mapped_weights(&source, 1),
                               input(GGML_TYPE_Q8_0, source.data, K, ROWS, 1)};
    const size_t stacks = (size_t)(16 + get_nprocs()) << 23;
    const size_t used = status_bytes("VmData:") + stacks;
    struct rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    setrlimit(RLIMIT_DATA, &(struct rlimit){used + BYTES / 2 * 5, limit.rlim_max});
    second_weights = dense.held;
    const struct qb_rss before = rss_now();
    use(of_both, experts.held);
    setrlimit(RLIMIT_DATA, &limit);
    assert_in_range(before.file - rss_now().file, BYTES / 4 * 3, BYTES / 4 * 5);
    assert_agree(product, experts, 1, ours, 0); /* ggml's own bits */
    assert_agree(product, dense, 1, ours, rounding);
}

/* llama.cpp's --fit gives weights an empty buffer, and counts those whose type is host memory. */
static void a_trial_load_counts_as_host_memory(void **unused)
{
    (void)unused;
    for (size_t size = 0; size <= 64; size += 64) {
        ggml_backend_buffer_t buffer =
            ggml_backend_buft_alloc_buffer(ggml_backend_dev_buffer_type(device), size);
        assert_int_equal(ggml_backend_buffer_is_host(buffer), size == 0);
        ggml_backend_buffer_free(buffer);
    }
}

static bool takes_attention(int64_t tokens, int64_t heads, int64_t sequences, ggml_backend_t stream)
{
    struct ggml_context *context = new_context();
    struct ggml_tensor *q =
                           ggml_new_tensor_4d(context, GGML_TYPE_F32, 64, tokens, heads, sequences),
                       *cache = ggml_new_tensor_4d(context, GGML_TYPE_F16, 64, 256, 1, sequences);
    return ggml_backend_supports_op(stream,
                                    ggml_flash_attn_ext(context, q, cache, cache, NULL, 1, 0, 0));
}

/* Or llama.cpp would switch flash attention off. */
static void no_layer_of_the_trial_graph_is_taken(void **unused)
{
    (void)unused;
    need_native();
    ggml_backend_t stream = ggml_backend_dev_init(device, NULL);
    assert_false(takes_attention(1, 8, 1, stream));
    assert_false(takes_attention(1, 12, 1, stream)); /* as in OpenELM */
    assert_false(takes_attention(1, 4, 2, stream));  /* as in MiniMax M3 */
    assert_true(takes_attention(32, 8, 1, stream));
    assert_true(takes_attention(1, 8, 1, stream));
    ggml_backend_free(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_multiplies_and_reads_back),
        cmocka_unit_test(neighbours_with_one_input_are_all_computed),
        cmocka_unit_test(partial_writes_reach_the_product),
        cmocka_unit_test(views_and_other_operations_see_plain_blocks),
        cmocka_unit_test(another_backend_gets_plain_blocks),
        cmocka_unit_test(a_hinted_product_is_left_to_ggml),
        cmocka_unit_test(siblings_are_joined_only_where_that_is_safe),
        cmocka_unit_test(it_leaves_the_rest_to_ggml),
        cmocka_unit_test(loading_keeps_one_copy),
        cmocka_unit_test(the_copy_in_use_is_locked),
        cmocka_unit_test(what_does_not_fit_is_multiplied_in_its_file),
        cmocka_unit_test(a_trial_load_counts_as_host_memory),
        cmocka_unit_test(no_layer_of_the_trial_graph_is_taken),
    };
    return cmocka_run_group_tests(tests, load, NULL);
}
