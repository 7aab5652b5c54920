/* Loading into the `nbits` layout and multiplying from it, under the gates. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/loaded.h"
#include "bench/gate/oracle.h"
#include "bench/load/loader.h"
#include "kernels/cpu.h"
#include "kernels/gather.h"
#include "kernels/gemm.h"
#include "kernels/random.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

enum { N = 37, MAX_M = 14 };

static struct qb_error error;

/* Weights in both layouts, and tokens that no rounding changes, with the oracle's answers. */
struct problem {
    struct qb_tensor source, nbits;
    float *x;
    double expected[MAX_M * N], bound[MAX_M * N];
};

static void *kept(size_t bytes)
{
    return keep_until_exit(calloc(1, bytes), free);
}

static struct problem *make_problem(uint32_t id, size_t blocks)
{
    const struct qb_type *type = qb_type_by_id(id);
    const size_t k = blocks * type->block_elements;
    struct problem *p = kept(sizeof *p);
    assert_true(qb_matrix_init(&p->source, type, QB_LAYOUT_ROWS, N, k, &error));
    assert_true(qb_matrix_init(&p->nbits, type, QB_LAYOUT_NBITS, N, k, &error));
    p->source.data = kept(p->source.bytes);
    p->nbits.data = memset(kept(p->nbits.bytes), 0xFF, p->nbits.bytes); /* NaN in the slack */
    qb_synthesize(type, blocks, 0.02F, N * k, p->source.data);
    assert_true(qb_layout_convert(&p->source, &p->nbits, &error));

    struct qb_random random = qb_random_stream(id, blocks);
    p->x = kept(MAX_M * k * sizeof(float));
    for (size_t i = 0; i < MAX_M * k; i++)
        p->x[i] = ldexpf(i % 32 == 5 ? 127 : (float)qb_random_below(&random, 255) - 127,
                         (int)(i / 32 % 3));
    const bool requantized = qb_nbits_format_for(type).fidelity == QB_NBITS_REQUANTIZED;
    const struct oracle_question question = {p->x, MAX_M,       false,
                                             true, p->expected, .bound = p->bound};
    const struct arithmetic declared = {.w.to = requantized ? QB_ROUND_INT8 : QB_ROUND_NONE};
    assert_true(oracle_answer(&p->source, &declared, &question, 1, 1));
    return p;
}

static void multiply(const struct problem *p, const struct qb_tier *tier,
                     enum qb_activations activations, size_t m, size_t threads, float *y)
{
    struct qb_kernel kernel;
    struct qb_workspace workspace = {0};
    assert_true(qb_kernel_init(&kernel, tier, p->nbits.type, activations, QB_LAYOUT_NBITS, &error));
    kernel.l1_bytes = 12 << 10; /* so that even these rows take several slabs */
    memset(y, 0xFF, m * N * sizeof(float));
    assert_true(qb_gemm(&kernel, &p->nbits, p->x, m, y, threads, &workspace, &error));
    free(workspace.memory);
}

/* Runs `check` on the one-token kernel and on the tiles, for int8 and floats, on every tier. */
static void for_each_kernel(const struct problem *p,
                            void (*check)(const struct problem *p, const float *y, size_t m))
{
    for (size_t t = 0; t < qb_tier_count; t++) {
        for (size_t i = 0; i < 4 && qb_tier_runs_on(&qb_tiers[t], qb_cpu_features()); i++) {
            const enum qb_activations activations = i % 2 ? QB_ACT_INT8 : QB_ACT_F32;
            const size_t m = i / 2 ? MAX_M : 1;
            float y[MAX_M * N], again[MAX_M * N];
            multiply(p, &qb_tiers[t], activations, m, 1, y);
            check(p, y, m);
            if (p->nbits.extents[0] != 96)
                continue;
            multiply(p, &qb_tiers[t], activations, m, 2, again);
            assert_memory_equal(y, again, m * N * sizeof(float));
        }
    }
}

static size_t count_wrong(const struct problem *p, const float *y, size_t m)
{
    size_t wrong = 0;
    for (size_t i = 0; i < m * N; i++)
        wrong += !(oracle_error(y[i], p->expected[i], p->bound[i]) <= 1);
    return wrong;
}

static void is_right(const struct problem *p, const float *y, size_t m)
{
    if (count_wrong(p, y, m))
        fail_msg("%s, K = %zu, M = %zu", p->nbits.type->name, p->nbits.extents[0], m);
}

static void is_wrong(const struct problem *p, const float *y, size_t m)
{
    assert_true(count_wrong(p, y, m) > m * N / 2);
}

static void is_wrong_in_row_9(const struct problem *p, const float *y, size_t m)
{
    assert_true(isnan(y[9]));
    assert_int_equal(count_wrong(p, y, m), m);
}

static void products_match_the_files_bytes(void **state)
{
    (void)state;
    static const uint32_t types[] = {QB_Q4_0,   QB_Q4_1, QB_Q5_0,         QB_Q8_0, QB_Q4_K, QB_Q6_K,
                                     QB_IQ4_NL, QB_Q1_0, QB_Q1_0_TENCENT, QB_Q5_1, QB_TQ2_0};
    for (size_t i = 0; i < QB_COUNT(types); i++) {
        const bool short_blocks = qb_type_by_id(types[i])->block_elements <= 128;
        for (size_t blocks = 1; blocks <= (short_blocks ? 6 : 2); blocks++)
            for_each_kernel(make_problem(types[i], blocks < 6 ? blocks : 19), is_right);
    }
}

static void kernels_read_the_zero_points(void **state)
{
    (void)state;
    static const uint32_t types[] = {QB_Q4_0, QB_Q8_0, QB_Q4_1, QB_Q1_0};
    for (size_t i = 0; i < QB_COUNT(types); i++) {
        const struct problem *p = make_problem(types[i], 3);
        const struct qb_nbits matrix = qb_tensor_nbits(&p->nbits);
        matrix.scales[9 * qb_nbits_blocks(&matrix)] = NAN;
        for_each_kernel(p, is_wrong_in_row_9);
        memset(matrix.zero_points, 0, N * qb_nbits_zero_point_bytes(&matrix));
        for_each_kernel(p, is_wrong);
    }
}

static const char *small_model(void)
{
    static const struct test_tensor tensors[] = {
        {QB_Q4_0, 96, 3000, 1}, {QB_F16, 33, 2, 1}, {QB_Q4_K, 256, 5, 3}, {QB_Q5_K, 256, 7, 1}};
    return write_test_model("small.gguf", tensors, QB_COUNT(tensors));
}

static void a_load_serves_both_uses_until_it_loses_its_zero_points(void **state)
{
    (void)state;
    struct qb_gguf model;
    assert_true(qb_gguf_open(&model, small_model(), &error));
    const struct qb_load_options options = {.policy = qb_policy_by_name("nbits", &error),
                                            .threads = 2};
    struct qb_load_request request = load_make_request(&model, &options, &error);
    void *loaded;
    struct qb_tensor_view view;
    assert_int_equal(load_native_loader.load(&request, &loaded), QB_LOAD_OK);
    assert_int_equal(load_native_loader.view(loaded, 0, &view), QB_LOAD_OK);
    struct load_gate gate = {.model = &model, .options = &options, .threads = 2};
    assert_true(load_gate_check(&gate, &load_native_loader, loaded, &error));

    /* A tied embedding: column 7 of the product's weights is what a look-up finds there. */
    struct qb_tensor table = qb_load_plan(&model.tensors[0].tensor, &options);
    table.data = (void *)view.data;
    float x[96] = {[7] = 1}, row[96], *logits = kept(3000 * sizeof(float));
    struct qb_kernel kernel;
    struct qb_workspace workspace = {0};
    assert_true(qb_kernel_init(&kernel, qb_tier_best(qb_cpu_features()), table.type, QB_ACT_F32,
                               table.layout, &error));
    assert_true(qb_gemm(&kernel, &table, x, 1, logits, 1, &workspace, &error));
    assert_true(qb_gather(&table, (uint32_t[]){2998}, 1, row, 0, &error));
    assert_true(row[7] != 0 && row[7] == logits[2998]);

    memset(qb_tensor_nbits(&table).zero_points, 0, 3000 * 2);
    assert_false(load_gate_check(&gate, &load_native_loader, loaded, &error));
    assert_contains(error.message, "tensor 't0': in layout 'nbits', element 0 is");
    free(workspace.memory);
    load_native_loader.release(loaded);
    load_free_request(&request);
    qb_gguf_close(&model);
}

static void the_programs_report_it(void **state)
{
    (void)state;
    struct execution run = RUN("quantbench-load", "-m", small_model(), "-p", "nbits", "--threads=1",
                               "--benchmark_repetitions=1", "--benchmark_format=json");
    assert_status(run, 0);
    const json_t *row = find_row(parse_json(run.out), "load/native/nbits");
    assert_true(number_at(row, "lossless_tensors") == 1 && number_at(row, "lossy_tensors") == 2);
    assert_string_equal(text_at(row, "worst_tensor"), "t3");
    assert_in_range(1e3 * number_at(row, "worst_relative_error"), 1, 9);

    run = RUN("quantbench-gemm", "--layouts=nbits", "--types=q4_0,q5_k,f16", "--shapes=20x256",
              "--tokens=3", "--threads=1", "--backends=native", "--benchmark_repetitions=1",
              "--benchmark_min_time=2x", "--benchmark_format=json");
    assert_status(run, 0);
    const json_t *results = parse_json(run.out);
    assert_string_equal(text_at(find_row(results, "gemm/native/Q4_0"), "layout"), "nbits");
    assert_string_equal(text_at(find_row(results, "gemm/native/Q4_0"), "weight_rounding"), "none");
    assert_string_equal(text_at(find_row(results, "gemm/native/Q5_K"), "weight_rounding"), "int8");
    assert_string_equal(text_at(find_row(results, "gemm/native/F16"), "gate"), "skipped");
    assert_true(
        json_is_true(json_object_get(find_row(results, "convert/native/Q4_0"), "lossless")));
    assert_int_equal(count_rows(results, "gather/native/"), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_the_files_bytes),
        cmocka_unit_test(kernels_read_the_zero_points),
        cmocka_unit_test(a_load_serves_both_uses_until_it_loses_its_zero_points),
        cmocka_unit_test(the_programs_report_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
