/* What a plan can declare: honest kernels pass, and faults are caught as docs/gate.md says. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/corners.h"
#include "bench/gate/key.h"
#include "bench/gate/samples.h"
#include "kernels/memory.h"
#include "tests/faults/faults.h"
#include "tests/support/matrices.h"

enum { SEEDS = 20 };

/* Groups that no block fits, and declarations together. */
static const struct arithmetic mixtures[] = {
    {.x = {QB_ROUND_INT8, .group = 48}},
    {.x = {QB_ROUND_INT8, 8, 15, .asymmetric = true}},
    {.x = {QB_ROUND_INT8, QB_GROUP_ROW, .asymmetric = true}, .y = QB_ROUND_F16},
    {.x = {QB_ROUND_INT8, .group = QB_GROUP_TENSOR}, .sums = QB_ROUND_F16},
    {.x.to = QB_ROUND_F16, .w.to = QB_ROUND_F16, .y = QB_ROUND_F16, .sums = QB_ROUND_F16},
    {.x.to = QB_ROUND_BF16, .w.to = QB_ROUND_BF16, .y = QB_ROUND_BF16},
};

static const struct arithmetic *declaration(size_t index)
{
    return index < declaration_count ? &declarations[index] : &mixtures[index - declaration_count];
}

static void assert_honest(const struct gate_verdict *verdict, const struct arithmetic *declared,
                          const char *where)
{
    if (verdict->outcome != GATE_PASSED)
        fail_msg("%s, %s: %s", arithmetic_spell(declared, SPELL_PLAIN).text, where,
                 verdict->reason.message);
}

static void an_honest_kernel_passes_with_every_seed(void **state)
{
    (void)state;
    static const struct {
        uint32_t type;
        size_t m, n, k;
    } shapes[] = {{QB_Q8_0, 1, 8, 1024},
                  {QB_F16, 7, 16, 250},
                  {QB_Q4_K, 16, 8, 2048},
                  {QB_BF16, 260, 8, 33},
                  {QB_F32, 3, 8, 1}};
    for (size_t d = 0; d < declaration_count + QB_COUNT(mixtures); d++) {
        for (uint64_t seed = 1; seed <= SEEDS; seed++) {
            const size_t s = seed % QB_COUNT(shapes);
            const struct fault honest = {.name = "honest", .type = shapes[s].type};
            const struct gate_verdict verdict =
                setup_judge((struct setup){&honest, .arithmetic = declaration(d)},
                            (struct exam){shapes[s].m, shapes[s].n, shapes[s].k, seed, 2, false});
            assert_honest(&verdict, declaration(d), format_text("seed %zu", (size_t)seed));
        }
    }
}

static void an_honest_kernel_passes_the_corners(void **state)
{
    (void)state;
    static const uint32_t types[] = {QB_Q8_0, QB_F16};
    for (size_t i = 0; i < QB_COUNT(types) * declaration_count; i++) {
        const struct qb_type *type = qb_type_by_id(types[i % QB_COUNT(types)]);
        const struct setup setup = {&(struct fault){.name = "honest"},
                                    .arithmetic = &declarations[i / QB_COUNT(types)]};
        struct candidate candidate;
        setup_open(&setup, &candidate);
        for (size_t corner = 0; corner < corner_count; corner++) {
            struct gate_verdict verdict = {0};
            if (!corner_applies(corner, type) || corners[corner].is_slow || corners[corner].needs)
                continue;
            gate_conclude(&verdict, corner_run(corner, &candidate, type, 1, &verdict));
            if (!strstr(verdict.reason.message, "int8 weights have no NaN"))
                assert_honest(&verdict, setup.arithmetic, corners[corner].name);
        }
        candidate_close(&candidate);
    }
}

static void the_catalogue_is_caught_as_documented(void **state)
{
    (void)state;
    const struct execution run = RUN(build_path("tests/gate-demo"), "--declared");
    assert_status(run, 0);
    const char *table = strstr(run.out, "| `");
    assert_non_null(table);
    assert_contains(read_file("docs/gate.md", NULL), table);
}

/* Another token's outlier sets the scale, and rounds all of this token's values to zero. */
static void a_model_sample_allows_for_the_whole_tensor(void **state)
{
    (void)state;
    enum { K = 4096 };
    static float x[K];
    for (int knows = 0; knows < 2; knows++) {
        struct gate_samples samples = {
            .x = x,
            .y = &(float){0},
            .declared.x = {QB_ROUND_INT8, QB_GROUP_TENSOR, .tensor.high = knows ? 300 : 0}};
        gate_reserve_samples(&samples, qb_type_by_id(QB_F32), 1, K);
        for (size_t i = 0; i < K; i++)
            x[i] = ((float *)gate_sample_row(&samples, 0))[i] = 1;
        assert_int_equal(gate_judge_samples(&samples).error <= 1, knows);
    }
}

static void weights_that_overflow_f16_prove_nothing(void **state)
{
    (void)state;
    const struct qb_tensor matrix = gaussian_matrix(QB_F32, 4, 256);
    struct gate_key *key = keep_until_exit(malloc(gate_key_bytes(4, 256)), free);
    struct qb_error error;
    for (size_t i = 0; i < matrix.elements; i++)
        ((float *)matrix.data)[i] *= 1e6F;
    assert_true(
        gate_key_make(key, &matrix, 1, &(struct arithmetic){.y = QB_ROUND_BF16}, 1, &error));
    assert_false(
        gate_key_make(key, &matrix, 1, &(struct arithmetic){.y = QB_ROUND_F16}, 1, &error));
    assert_contains(error.message, "the declared f16 may overflow");
}

static void a_senseless_declaration_is_refused(void **state)
{
    (void)state;
    static const struct {
        struct qb_plan plan;
        const char *reason;
    } cases[] = {
        {{.x = (enum qb_rounding)9}, "no qb_rounding"},
        {{.x = QB_ROUND_F16, .x_group = 32}, "x_group is for an x of int8, not f16"},
        {{.w_group = QB_GROUP_ROW}, "w_group is for"},
        {{.x = QB_ROUND_INT8, .x_group = -3}, "x_group is -3"},
        {{.x = QB_ROUND_INT8, .x_group = 1}, "x_group is 1"},
        {{.x = QB_ROUND_INT8, .x_levels = 7}, "x_levels is 7, not a count of codes"},
        {{.x = QB_ROUND_INT8, .x_levels = 257}, "x_levels is 257"},
        {{.x_asymmetric = true}, "are for an x of int8"},
        {{.y = QB_ROUND_INT8}, "y can be f16 or bf16"},
        {{.sums = QB_ROUND_BF16}, "sums can be f16"},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        struct qb_error error;
        assert_false(arithmetic_from_plan(&cases[i].plan, &(struct arithmetic){0}, &error));
        assert_contains(error.message, cases[i].reason);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_honest_kernel_passes_with_every_seed),
        cmocka_unit_test(an_honest_kernel_passes_the_corners),
        cmocka_unit_test(the_catalogue_is_caught_as_documented),
        cmocka_unit_test(a_model_sample_allows_for_the_whole_tensor),
        cmocka_unit_test(weights_that_overflow_f16_prove_nothing),
        cmocka_unit_test(a_senseless_declaration_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
