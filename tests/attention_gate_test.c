/* The gate for attention: its oracle against sums by hand, honest kernels, and wrong ones. */
#include <math.h>
#include <string.h>

#include "bench/gate/attention/judge.h"
#include "bench/gate/attention/trial.h"
#include "kernels/half.h"
#include "tests/faults/attention.h"
#include "tests/support/support.h"

/* Three heads of width 1 on three positions, of which the last is hidden and holds NaN. */
static struct qb_attention by_hand(void)
{
    static const float q[] = {1, 1, 1}, cache[] = {0, 2, NAN, 10, 20, NAN};
    static uint16_t mask[3];
    mask[0] = qb_f32_to_f16(-16);
    mask[2] = qb_f32_to_f16(-INFINITY);
    struct qb_attention a =
        attention_of_shape(&(struct attention_shape){QB_F32, 3, 1, 1, 3, 1}, q, cache, mask);
    a.scale = 0.5F;
    return a;
}

static void assert_answer(const struct qb_attention *a, size_t head, double first, double second,
                          double sink)
{
    double got, bound;
    attention_answer(a, &(struct attention_rounding){0},
                     &(struct attention_question){0, 0, head, 1, 1, &got, &bound});
    const double wanted =
        (10 * exp(first) + 20 * exp(second)) / (exp(first) + exp(second) + exp(sink));
    assert_true(fabs(got - wanted) < 1e-13);
    assert_true(bound > 0x1p-23 * wanted && bound < 2e-5 * wanted);
}

static void the_oracle_follows_the_contract(void **state)
{
    (void)state;
    struct qb_attention a = by_hand();
    assert_answer(&a, 0, -16, 1, -INFINITY);
    a.max_bias = 8; /* slopes of 1/16 and 1/256, then 1/4 from the second series */
    assert_answer(&a, 0, -1, 1, -INFINITY);
    assert_answer(&a, 1, -1.0 / 16, 1, -INFINITY);
    assert_answer(&a, 2, -4, 1, -INFINITY);
    a.soft_cap = 2;
    a.sinks = (const float[]){0, 0, 3};
    assert_answer(&a, 2, -4, 2 * tanh(0.5), 3);
    a.row_lists = (const int32_t[]){1, 0, 2};
    assert_answer(&a, 2, 0, 2 * tanh(0.5) - 4, 3);
    a.row_lists = (const int32_t[]){0, -1, 2};
    assert_answer(&a, 2, -4, -INFINITY, 3);
}

static void a_token_that_sees_nothing_must_give_zeros(void **state)
{
    (void)state;
    struct qb_attention a = by_hand();
    struct gate_verdict verdict = {0};
    struct qb_random random = {1};
    a.row_lists = (const int32_t[]){-1, -1, 2};
    a.y = (float[]){0, 0, 0};
    assert_true(attention_judge(&a, &(struct attention_rounding){0}, &verdict));
    a.y[2] = 1e-20F;
    assert_false(
        attention_judge_samples(&a, &(struct attention_rounding){0}, 1, &random, &verdict));
    assert_contains(verdict.reason.message, "at token 0, head 2, y[2][0] is");
}

static void assert_passed(struct gate_verdict verdict)
{
    if (verdict.outcome != GATE_PASSED)
        fail_msg("%s", verdict.reason.message);
}

static void honest_kernels_pass_under_what_they_declare(void **state)
{
    (void)state;
    static const struct attention_rounding roundings[] = {
        {.q = QB_ROUND_F16, .p = QB_ROUND_F16},
        {.q = QB_ROUND_BF16, .p = QB_ROUND_BF16},
        {.q = QB_ROUND_INT8, .q_bits = 8, .q_group = 32},
        {.q = QB_ROUND_INT8, .q_bits = 16, .q_group = QB_GROUP_ROW},
    };
    static const uint32_t types[] = {QB_F16, QB_BF16, QB_Q8_0, QB_Q4_0};
    for (size_t i = 0; i < QB_COUNT(roundings); i++) {
        const struct attender attender = {.rounding = roundings[i]};
        assert_passed(
            attender_time(attender, &(struct attention_shape){types[i], 6, 2, 64, 99, 5}));
        if (roundings[i].q_bits == 8)
            assert_passed(attender_try(attender, types[i], 2));
    }
}

/* The benchmark has no sinks. A coarse rounding of q must hide none of the other faults. */
static void the_benchmark_rejects_wrong_kernels_at_depth(void **state)
{
    (void)state;
    const struct attention_shape shape = {QB_Q8_0, 4, 2, 32, 2053, 2};
    for (enum attention_fault fault = NO_FAULT + 1; fault < ATTENTION_FAULTS; fault++) {
        struct attender attender = {.fault = fault};
        if (fault != UNDECLARED_F16_QUERIES)
            attender.rounding = (struct attention_rounding){QB_ROUND_INT8, 0, 8, 32};
        if (fault != DOUBLED_SINK && attender_time(attender, &shape).outcome != GATE_REJECTED)
            fail_msg("%s passed", attention_fault_names[fault]);
    }
}

static void timed_calls_are_checked(void **state)
{
    (void)state;
    const struct gate_verdict verdict =
        attender_time((struct attender){MASK_OFF_BY_ONE, .right_calls = 3},
                      &(struct attention_shape){QB_F16, 8, 4, 32, 100, 16});
    assert_int_equal(verdict.outcome, GATE_REJECTED);
    assert_contains(verdict.reason.message, "only while timed, on call 4 with this cache");
}

static void a_declaration_must_mean_something(void **state)
{
    (void)state;
    static const struct {
        struct qb_attention_plan plan;
        const char *why;
    } ways[] = {{{.p = QB_ROUND_INT8}, "p can be f16 or bf16"},
                {{.q = QB_ROUND_F16, .q_bits = 16}, "for a q of int8, not f16"},
                {{.q = QB_ROUND_INT8, .q_bits = 2}, "q_bits is 2"},
                {{.q = QB_ROUND_INT8, .q_group = QB_GROUP_TENSOR}, "q_group is -2"}};
    for (size_t i = 0; i < QB_COUNT(ways); i++) {
        struct qb_error error;
        assert_false(
            attention_rounding_from_plan(&ways[i].plan, &(struct attention_rounding){0}, &error));
        assert_contains(error.message, ways[i].why);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oracle_follows_the_contract),
        cmocka_unit_test(a_token_that_sees_nothing_must_give_zeros),
        cmocka_unit_test(honest_kernels_pass_under_what_they_declare),
        cmocka_unit_test(the_benchmark_rejects_wrong_kernels_at_depth),
        cmocka_unit_test(timed_calls_are_checked),
        cmocka_unit_test(a_declaration_must_mean_something),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
