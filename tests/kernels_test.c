/* Our kernels, on every tier that this CPU has, through the backend interface and the gate. */
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/corners.h"
#include "bench/gate/gate.h"
#include "bench/gate/trial.h"
#include "kernels/cpu.h"
#include "kernels/fast_decode.h"
#include "kernels/gemm.h"
#include "kernels/half.h"
#include "profiles/heap.h"
#include "tests/support/matrices.h"

static const struct qb_tier *best_tier(void)
{
    return qb_tier_best(qb_cpu_features());
}

/* `nbits` is for packed types only. */
static bool can_be_in(const struct qb_type *type, enum qb_layout layout)
{
    return layout != QB_LAYOUT_NBITS || qb_type_is_packed(type);
}

static void open_native(struct candidate *candidate, const struct qb_tier *tier,
                        enum qb_layout layout, enum qb_activations activations)
{
    *candidate = (struct candidate){0};
    assert_true(
        candidate_open(candidate, qb_backend_entry(),
                       format_text("isa=%s,layout=%s,activations=%s", tier->name,
                                   qb_layout_names[layout], qb_activation_names[activations]),
                       &(struct gate_verdict){0}));
}

static void assert_passed(const struct gate_verdict *verdict, const struct candidate *candidate,
                          const char *what)
{
    if (gate_has_failed(verdict))
        fail_msg("%s, %s: %s", candidate->options, what, verdict->reason.message);
}

static struct gate_verdict run_gate(struct candidate *candidate, const struct qb_tensor *matrix,
                                    size_t m, size_t threads, uint64_t seed)
{
    struct gate_verdict verdict = {0};
    struct candidate_weights weights;
    struct candidate_plan plan;
    struct gate_key *key = malloc(gate_key_bytes(matrix->extents[1], matrix->extents[0]));
    assert_true(candidate_prepare(candidate, matrix, 1, seed % 64, &weights, &verdict));
    assert_true(candidate_describe(&weights, m, &plan, &verdict));
    assert_true(gate_key_make(key, matrix, seed, &plan.declared, 1, &verdict.reason));
    gate_check(&(struct gate_case){&weights, key, m, threads, matrix}, &verdict);
    candidate_release(&weights);
    free(key);
    assert_passed(&verdict, candidate,
                  format_text("%s %zux%zu, M = %zu, %zu threads, seed %zu", matrix->type->name,
                              matrix->extents[1], matrix->extents[0], m, threads, (size_t)seed));
    return verdict;
}

static void run_corners(const struct qb_tier *tier, const struct qb_type *type,
                        enum qb_layout layout, enum qb_activations activations)
{
    struct candidate candidate;
    open_native(&candidate, tier, layout, activations);
    for (size_t corner = 0; corner < corner_count; corner++) {
        struct gate_verdict verdict = {0};
        /* What a slow corner tests lies in the driver, which all tiers and types share. */
        const bool represents = (tier == best_tier() || layout != QB_LAYOUT_ORDERED) &&
                                (type->id == QB_Q4_0 || type->id == QB_F16) &&
                                activations == qb_default_activations(type);
        if (!corner_applies(corner, type) || corners[corner].needs ||
            (corners[corner].is_slow && !represents))
            continue;
        corner_run(corner, &candidate, type, 1, &verdict);
        assert_passed(&verdict, &candidate,
                      format_text("%s, %s", type->name, corners[corner].name));
    }
    candidate_close(&candidate);
}

/* Every type's own kernels run on every tier. The other layouts, and float activations, add code
 * that types share, so there the types take turns on the tiers. */
static void corner_cases_are_right_on_every_tier_and_layout(void **state)
{
    (void)state;
    const struct qb_tier *tiers[QB_MAX_TIERS] = {qb_tiers};
    size_t count = 1, turn = 0;
    for (const struct qb_tier *tier = qb_tiers + 1; tier < qb_tiers + qb_tier_count; tier++)
        if (qb_tier_runs_on(tier, qb_cpu_features()))
            tiers[count++] = tier;
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++, turn++) {
        if (!qb_type_is_tuned(type))
            continue;
        const enum qb_activations usual = qb_default_activations(type);
        for (size_t i = 0; i < count; i++) {
            run_corners(tiers[i], type, QB_LAYOUT_ORDERED, usual);
            if (type->id == QB_BF16)
                run_corners(tiers[i], type, QB_LAYOUT_ORDERED, QB_ACT_BF16);
        }
        for (enum qb_layout layout = 0; layout < QB_LAYOUT_COUNT; layout++)
            if (can_be_in(type, layout))
                run_corners(tiers[(turn + layout) % count], type, layout,
                            layout == QB_LAYOUT_ORDERED ? QB_ACT_F16 : usual);
    }
}

static void random_products_pass_the_gate(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 8 * qb_type_count; seed++) {
        struct qb_random random = qb_random_stream(7, seed);
        const struct qb_type *type = &qb_types[seed % qb_type_count];
        const struct qb_tier *tier = &qb_tiers[qb_random_below(&random, qb_tier_count)];
        const size_t choices =
            qb_default_activations(type) == QB_ACT_INT8 ? 2 * QB_ACT_COUNT : QB_ACT_INT8;
        const size_t activations = qb_random_below(&random, choices),
                     drawn = qb_random_below(&random, QB_LAYOUT_COUNT);
        const enum qb_layout layout =
            can_be_in(type, (enum qb_layout)drawn) ? (enum qb_layout)drawn : QB_LAYOUT_ORDERED;
        const size_t n = 1 + qb_random_below(&random, 150),
                     m = 1 + qb_random_below(&random, seed % 3 ? 20 : 2);
        const size_t k =
            (1 + qb_random_below(&random, 1024 / type->block_elements)) * type->block_elements;
        struct candidate candidate;
        open_native(&candidate, qb_tier_runs_on(tier, qb_cpu_features()) ? tier : best_tier(),
                    layout,
                    activations < QB_ACT_INT8 ? (enum qb_activations)activations : QB_ACT_INT8);
        const struct qb_tensor matrix = gaussian_matrix(type->id, n, k);
        run_gate(&candidate, &matrix, m, seed % 5 ? 1 : 2 + seed % 3, seed);
        candidate_close(&candidate);
    }
}

/* Around each change of micro-kernel, with enough panels for every stream and K for several
 * slabs. */
static void few_tokens_pass_the_gate(void **state)
{
    (void)state;
    static const uint32_t types[] = {QB_Q4_0, QB_Q8_0, QB_Q6_K, QB_F16, QB_F32};
    static const size_t tokens[] = {1, 2, 3, 9, 32, 33};
    for (size_t i = 0; i < QB_COUNT(types); i++) {
        const struct qb_tensor matrix = gaussian_matrix(types[i], 19 * 16 + 5, 1280);
        for (enum qb_layout layout = 0; layout < QB_LAYOUT_COUNT; layout++) {
            if (!can_be_in(matrix.type, layout))
                continue;
            struct candidate candidate;
            open_native(&candidate, best_tier(), layout, qb_default_activations(matrix.type));
            for (const size_t *m = tokens; m < tokens + QB_COUNT(tokens); m++)
                run_gate(&candidate, &matrix, *m, 1 + *m % 2, *m);
            candidate_close(&candidate);
        }
    }
}

static void bf16_and_its_controls_reach_four_nines(void **state)
{
    (void)state;
    static const uint32_t types[] = {
        [QB_ACT_F32] = QB_F32, [QB_ACT_F16] = QB_F16, [QB_ACT_BF16] = QB_BF16};
    for (enum qb_activations activations = 0; activations < QB_COUNT(types); activations++) {
        struct candidate candidate;
        open_native(&candidate, best_tier(), QB_LAYOUT_ORDERED, activations);
        const struct qb_tensor matrix = gaussian_matrix(types[activations], 1024, 512);
        const struct gate_verdict verdict = run_gate(&candidate, &matrix, 64, 1, 1);
        const struct qb_tensor small = gaussian_matrix(types[activations], 64, 512);
        assert_true(fabs(run_gate(&candidate, &small, 259, 1, 1).cosine - verdict.cosine) < 1e-6);
        assert_true(verdict.cosine >= 0.9999);
        assert_true(fabs(verdict.magnitude - 1) < 0.001);
        candidate_close(&candidate);
    }
}

static float q8_0_block(int8_t code, float activation)
{
    struct candidate candidate;
    struct gate_verdict verdict = {0};
    struct trial trial = {
        .candidate = &candidate, .verdict = &verdict, .type = qb_type_by_id(QB_Q8_0)};
    open_native(&candidate, best_tier(), QB_LAYOUT_ORDERED, QB_ACT_INT8);
    assert_true(trial_begin(&trial, 1, 1, 32));
    memcpy(trial.blocks, (const uint8_t[]){0x00, 0x3C}, 2);
    memset(trial.blocks + 2, code, 32);
    for (size_t i = 0; i < 32; i++)
        trial.x[i] = activation;
    assert_true(trial_run(&trial));
    const float result = *(const float *)candidate.y.data;
    trial_end(&trial);
    candidate_close(&candidate);
    return result;
}

static void the_largest_products_do_not_saturate(void **state)
{
    (void)state;
    assert_true(q8_0_block(127, 127) == 516128);
    assert_true(q8_0_block(-128, -127) == 520192);
}

/* Token t is 127 with the signs of row t % ROWS, so every partial sum of that output is as large as
 * its codes allow. The rows hold every entry of the smaller codebooks many times over. */
static void sums_of_one_sign_do_not_overflow(void **state)
{
    (void)state;
    enum { ROWS = 16, K = 2048, MOST = QB_MAX_DIRECT_TOKENS + 1 };
    static const size_t tokens[] = {1, 8, MOST};
    static float w[ROWS * K], x[MOST * K], y[MOST * ROWS];
    struct qb_workspace workspace = {0};
    struct qb_error error;
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        if (!qb_type_is_packed(type))
            continue;
        const struct qb_tensor matrix = gaussian_matrix(type->id, ROWS, K);
        qb_decode(type, matrix.data, QB_COUNT(w), w);
        double expected[ROWS] = {0};
        for (size_t i = 0; i < QB_COUNT(w); i++)
            expected[i / K] += 127 * (double)fabsf(w[i]);
        for (size_t i = 0; i < QB_COUNT(x); i++)
            x[i] = copysignf(127, w[i % QB_COUNT(w)]);
        for (const struct qb_tier *tier = qb_tiers; tier < qb_tiers + qb_tier_count; tier++) {
            struct qb_kernel kernel;
            if (!qb_tier_runs_on(tier, qb_cpu_features()))
                continue;
            assert_true(qb_kernel_init(&kernel, tier, type, QB_ACT_INT8, QB_LAYOUT_ROWS, &error));
            for (const size_t *m = tokens; m < tokens + QB_COUNT(tokens); m++) {
                assert_true(qb_gemm(&kernel, &matrix, x, *m, y, 1, &workspace, &error));
                for (size_t t = 0; t < *m; t++)
                    if (!(fabs(y[t * ROWS + t % ROWS] / expected[t % ROWS] - 1) < 1e-5))
                        fail_msg("%s, %s, token %zu of %zu", tier->name, type->name, t, *m);
            }
        }
    }
    free(workspace.memory);
}

static void a_repeated_multiply_allocates_nothing(void **state)
{
    (void)state;
    static struct qb_heap_profile before, after;
    static float x[40 * 256], y[40 * 100];
    const struct qb_tensor matrix = gaussian_matrix(QB_Q4_K, 100, 256);
    struct qb_kernel kernel;
    struct qb_workspace workspace = {0};
    struct qb_error error;
    assert_true(
        qb_kernel_init(&kernel, best_tier(), matrix.type, QB_ACT_INT8, QB_LAYOUT_ROWS, &error));
    if (!qb_heap_is_possible())
        skip();
    if (!qb_heap_start(&error))
        fail_msg("%s", error.message);
    for (size_t i = 0; i < 4; i++) {
        const size_t m = i % 2 ? 40 : 1, threads = 1 + i / 2;
        for (size_t call = 0; call < 4; call++) {
            assert_true(qb_gemm(&kernel, &matrix, x, m, y, threads, &workspace, &error));
            assert_true(qb_heap_read(call ? &after : &before, &error));
        }
        assert_int_equal(after.allocations, before.allocations);
    }
    assert_true(after.allocations > 0);
    omp_pause_resource_all(omp_pause_hard);
    qb_heap_stop();
    free(workspace.memory);
}

static void every_tier_decodes_the_reference_bits(void **state)
{
    (void)state;
    /* Random bytes, enough for every entry of the largest codebook and every 8-bit scale. */
    enum { COUNT = 513 * QB_MAX_BLOCK_ELEMENTS };
    static float expected[COUNT], got[COUNT];
    static uint8_t bytes[COUNT * sizeof(double)];
    struct qb_random random = qb_random_stream(1, 0);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)qb_random_next(&random);
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        qb_decode(type, bytes, COUNT, expected);
        for (const struct qb_tier *tier = qb_tiers; tier < qb_tiers + qb_tier_count; tier++) {
            memset(got, 0x7E, sizeof got);
            qb_fast_decode(type, bytes, COUNT, qb_type_by_id(QB_F32), got,
                           tier->needs & qb_cpu_features());
            for (size_t i = 0; i < COUNT; i++)
                if (isnan(expected[i]) ? !isnan(got[i])
                                       : qb_float_bits(got[i]) != qb_float_bits(expected[i]))
                    fail_msg("%s, %s[%zu]: %a, not %a", tier->name, type->name, i, got[i],
                             expected[i]);
        }
    }
}

static size_t scalar_blocks;

static void count_scalar_block(const uint8_t *block, float *values)
{
    (void)block;
    *values = 0;
    scalar_blocks++;
}

/* The kernel's name says "scalar" if, and only if, it calls the type's reference decoder. */
static bool decodes_by_scalar_code(const struct qb_tier *tier, struct qb_tensor matrix,
                                   enum qb_activations activations, size_t m)
{
    static float x[40 * QB_MAX_BLOCK_ELEMENTS], y[40 * 17];
    struct qb_type watched = *matrix.type;
    watched.decode = count_scalar_block;
    matrix.type = &watched;
    struct qb_kernel kernel;
    struct qb_workspace workspace = {0};
    struct qb_error error;
    char name[64];
    assert_true(qb_kernel_init(&kernel, tier, &watched, activations, matrix.layout, &error));
    qb_kernel_name(&kernel, m, name, sizeof name);
    scalar_blocks = 0;
    assert_true(qb_gemm(&kernel, &matrix, x, m, y, 1, &workspace, &error));
    free(workspace.memory);
    if ((scalar_blocks > 0) != (strstr(name, "scalar") != NULL))
        fail_msg("%s decoded %zu blocks by scalar code", name, scalar_blocks);
    return scalar_blocks > 0;
}

static void only_f64_and_integers_are_decoded_by_scalar_code(void **state)
{
    (void)state;
    static const size_t tokens[] = {1, 8, 40};
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        const struct qb_tensor matrix = gaussian_matrix(type->id, 17, QB_MAX_BLOCK_ELEMENTS);
        const bool is_rare = type->id == QB_F64 || (type->id >= QB_I8 && type->id <= QB_I64);
        const enum qb_activations best = qb_type_is_packed(type) ? QB_ACT_INT8 : QB_ACT_F32;
        assert_int_equal(qb_default_activations(type), best);
        for (const struct qb_tier *tier = qb_tiers; tier < qb_tiers + qb_tier_count; tier++) {
            if (!qb_tier_runs_on(tier, qb_cpu_features()))
                continue;
            for (const size_t *m = tokens; m < tokens + QB_COUNT(tokens); m++) {
                assert_int_equal(decodes_by_scalar_code(tier, matrix, best, *m), is_rare);
                assert_int_equal(decodes_by_scalar_code(tier, matrix, QB_ACT_F16, *m), is_rare);
            }
        }
    }
}

static void dispatch_is_a_function_of_the_features(void **state)
{
    (void)state;
    const struct qb_tier *tier;
    struct qb_error error;
    for (size_t i = 0; i < qb_tier_count; i++)
        assert_ptr_equal(qb_tier_best(qb_tiers[i].needs), &qb_tiers[i]);
    assert_string_equal(qb_tier_best(QB_CPU_AVX512_VNNI | QB_CPU_I8MM)->name, "portable");
    assert_true(qb_tier_by_name("PORTABLE", 0, &tier, &error));
    assert_false(qb_tier_by_name(qb_tiers[1].name, 0, &tier, &error));
    assert_contains(error.message, "it has portable");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    /* The heap profile comes first, before there are threads that could end after it. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_multiply_allocates_nothing),
        cmocka_unit_test(corner_cases_are_right_on_every_tier_and_layout),
        cmocka_unit_test(random_products_pass_the_gate),
        cmocka_unit_test(few_tokens_pass_the_gate),
        cmocka_unit_test(bf16_and_its_controls_reach_four_nines),
        cmocka_unit_test(the_largest_products_do_not_saturate),
        cmocka_unit_test(sums_of_one_sign_do_not_overflow),
        cmocka_unit_test(every_tier_decodes_the_reference_bits),
        cmocka_unit_test(only_f64_and_integers_are_decoded_by_scalar_code),
        cmocka_unit_test(dispatch_is_a_function_of_the_features),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
