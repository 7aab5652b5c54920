/* The gate rejects the whole fault catalogue, and says what it saw. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/key.h"
#include "bench/gate/oracle.h"
#include "kernels/half.h"
#include "tests/support/matrices.h"

static const char *line_of(const char *text, const char *start)
{
    const char *line = strstr(text, start);
    assert_non_null(line);
    return format_text("%.*s", (int)strcspn(line, "\n"), line);
}

static void every_fault_is_rejected_for_its_own_reason(void **state)
{
    (void)state;
    const struct execution run = RUN(build_path("tests/gate-demo"), "--reasons");
    assert_status(run, 0);
    assert_contains(run.out, "25 of 25 faults were rejected");
    assert_contains(run.out, "20 got the right diagnosis, and 0 a wrong one");
    assert_contains(run.out, "6 of 6 faults were rejected, and their control passed");
    static const char *const reasons[][2] = {
        {"int16 saturation, 4", "on extreme input"},
        {"code -128", "weights with extreme codes"},
        {"activations truncated to int8", "on dithered input"},
        {"undeclared rounding to f16", "on dithered input"},
        {"last row dropped", "only the last column"},
        {"a thread's share", "only the last 32 columns"},
        {"a thread's share", "only with 2 threads"},
        {"one output off", "y[0][32] is"},
        {"one output off", "1 of 1024 outputs are wrong"},
        {"a scale of 127/128", "cosine 1.000000, magnitude 0.9922"},
        {"a scale of 127/128", "PASSES    PASSES    right     rejects"},
        {"all zeros", "all zero"},
        {"right for the first 20", "only while timed, on call 21"},
        {"a doubled sink", "PASSES    PASSES    rejects with sinks"},
    };
    for (size_t i = 0; i < QB_COUNT(reasons); i++)
        assert_contains(line_of(run.out, reasons[i][0]), reasons[i][1]);
}

/* Even under the largest and the smallest factor that a token can get. */
static void no_rounding_changes_the_exact_input(void **state)
{
    (void)state;
    enum { K = 28672 };
    static float x[K];
    for (size_t row = 0; row < GATE_ROWS; row++) {
        gate_base_row(GATE_EXACT, 3, row, K, x);
        for (const float *block = x; block < x + K; block += 32) {
            float largest = 0, sum = 0;
            for (size_t i = 0; i < 32; i++) {
                largest = fmaxf(largest, fabsf(block[i]));
                sum += block[i];
            }
            const float scale = largest / 127;
            assert_true(scale == exp2f(rintf(log2f(scale))) && fabsf(sum) <= 2048 * scale);
            for (size_t i = 0; i < 32; i++) {
                assert_true(block[i] / scale == rintf(block[i] / scale));
                assert_true(qb_f16_to_f32(qb_f32_to_f16(block[i] / 8)) == block[i] / 8);
                assert_true(qb_bf16_to_f32(qb_f32_to_bf16(block[i] * 8)) == block[i] * 8);
            }
        }
    }
}

static void the_bound_is_the_documented_one(void **state)
{
    (void)state;
    /* Q4_0 with scale 1 and every code 3: each weight is -5, and its terms amount to 3 + 8. */
    struct qb_tensor matrix = gaussian_matrix(QB_Q4_0, 1, 32);
    memcpy(memset(matrix.data, 0x33, 18), (const uint8_t[]){0x00, 0x3C}, 2);
    const float x[32] = {2, -2, 2, 2};
    double expected[2], bound[2];
    const struct oracle_question questions[] = {
        {x, 1, false, true, &expected[0], .bound = &bound[0]},
        {x, 1, false, false, &expected[1], .bound = &bound[1]}};
    assert_true(oracle_answer(&matrix, NULL, questions, 2, 1));
    assert_true(expected[0] == -20 && expected[1] == -20);
    assert_true(fabs(bound[0] / (8 * 0x1p-24 * sqrt(4 + 16) * sqrt(4 * 22 * 22)) - 1) < 1e-9);
    assert_true(fabs(bound[1] / ((4 + 16) * 0x1p-24 * 4 * 22) - 1) < 1e-9);
    assert_true(isinf(oracle_error(NAN, 1, 1)));
}

static void weights_that_prove_nothing_are_refused(void **state)
{
    (void)state;
    const struct qb_tensor matrix = gaussian_matrix(QB_F32, 4, 8);
    struct gate_key *key = keep_until_exit(malloc(gate_key_bytes(4, 8)), free);
    struct qb_error error;
    ((float *)matrix.data)[17] = NAN;
    assert_false(gate_key_make(key, &matrix, 1, &(struct arithmetic){0}, 1, &error));
    assert_contains(error.message, "row 2 of the weights is not finite");
    memset(matrix.data, 0, matrix.bytes);
    assert_false(gate_key_make(key, &matrix, 1, &(struct arithmetic){0}, 1, &error));
    assert_contains(error.message, "all zero");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_fault_is_rejected_for_its_own_reason),
        cmocka_unit_test(no_rounding_changes_the_exact_input),
        cmocka_unit_test(the_bound_is_the_documented_one),
        cmocka_unit_test(weights_that_prove_nothing_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
