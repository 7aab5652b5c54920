/* Diagnoses beyond the fault catalogue, whose own are checked by gate-demo. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/half.h"
#include "kernels/layout.h"
#include "tests/faults/faults.h"
#include "tests/support/support.h"
#include "tests/support/transformer.h"

enum { M = 9, N = 40, K = 1024 };

static void show_bf16_as_f16(const struct victim *v)
{
    for (size_t i = 0; i < v->m * v->n; i++)
        v->y[i] = qb_f16_to_f32(qb_f32_to_bf16(v->y[i]));
}

static void pass_f16_as_bf16(float *x, size_t k)
{
    for (size_t i = 0; i < k; i++)
        x[i] = qb_bf16_to_f32(qb_f32_to_f16(x[i]));
}

static void read_as_bf16(struct victim *v)
{
    v->weights.type = qb_type_by_id(QB_BF16);
}

static void truncate_weights(struct victim *v)
{
    for (uint32_t *w = v->weights.data; w < (uint32_t *)v->weights.data + v->weights.elements; w++)
        *w &= 0xFFFF0000U;
}

static void transpose_output(const struct victim *v)
{
    float y[M * N];
    memcpy(y, v->y, sizeof y);
    for (size_t i = 0; i < QB_COUNT(y); i++)
        v->y[i % N * M + i / N] = y[i];
}

static void drop_last_token(const struct victim *v)
{
    memset(v->y + (v->m - 1) * v->n, 0, v->n * sizeof *v->y);
}

static void repack_in_order(struct victim *v)
{
    static uint8_t rows[N * K];
    struct qb_tensor from = v->weights, to = v->weights;
    from.data = memcpy(rows, from.data, from.bytes);
    to.layout = QB_LAYOUT_ORDERED;
    assert_true(qb_layout_convert(&from, &to, &(struct qb_error){""}));
}

static void swap_nibbles(struct victim *v)
{
    const struct qb_type *type = v->weights.type;
    uint8_t *bytes = v->weights.data;
    for (size_t i = 0; i < v->weights.bytes; i++)
        if (i % type->block_bytes >= type->block_bytes - type->block_elements / 2)
            bytes[i] = (uint8_t)(bytes[i] >> 4 | bytes[i] << 4);
}

static void interleave_nibbles(struct victim *v)
{
    for (uint8_t *block = v->weights.data; block < (uint8_t *)v->weights.data + v->weights.bytes;
         block += 18) {
        uint8_t codes[32];
        for (size_t i = 0; i < 32; i++)
            codes[i] = block[2 + i / 2] >> i % 2 * 4 & 15;
        for (size_t i = 0; i < 16; i++)
            block[2 + i] = (uint8_t)(codes[i] | codes[i + 16] << 4);
    }
}

/* Q4_1's minimum becomes -8 times its scale. */
static void default_the_zero_point(struct victim *v)
{
    for (uint16_t *block = v->weights.data;
         block < (uint16_t *)v->weights.data + v->weights.bytes / 2; block += 10)
        block[1] = qb_f32_to_f16(-8 * qb_f16_to_f32(block[0]));
}

/* Q8_0 by int8, with `pair` for the sum of two products of codes. */
static void multiply_pairs(const struct victim *v, int (*pair)(const int8_t *w, int x0, int x1))
{
    const uint8_t *blocks = v->weights.data;
    for (size_t at = 0; at < v->m * v->n; at++) {
        double sum = 0;
        for (size_t i = 0; i < v->k; i += 2) {
            const struct coded *x = v->coded + at / v->n * v->k + i;
            const uint8_t *block = blocks + (at % v->n * v->k + i) / 32 * 34;
            sum += (double)pair((const int8_t *)block + 2 + i % 32, x[0].code, x[1].code) *
                   x->scale * qb_f16_to_f32((uint16_t)(block[0] | block[1] << 8));
        }
        v->y[at] = (float)sum;
    }
}

static int pair_of_unsigned_x(const int8_t *w, int x0, int x1)
{
    return w[0] * (x0 + 128) + w[1] * (x1 + 128);
}

static int saturated_pair(const int8_t *w, int x0, int x1)
{
    const int sum = pair_of_unsigned_x(w, x0, x1);
    return (sum > INT16_MAX ? INT16_MAX : sum < INT16_MIN ? INT16_MIN : sum) - 128 * (w[0] + w[1]);
}

static int pair_with_moved_signs(const int8_t *w, int x0, int x1)
{
    return (int8_t)(x0 < 0 ? -w[0] : w[0]) * abs(x0) + (int8_t)(x1 < 0 ? -w[1] : w[1]) * abs(x1);
}

static void keep_the_offset(struct victim *v)
{
    multiply_pairs(v, pair_of_unsigned_x);
}

static void saturate(struct victim *v)
{
    multiply_pairs(v, saturated_pair);
}

static void move_signs(struct victim *v)
{
    multiply_pairs(v, pair_with_moved_signs);
}

static void write_nan(const struct victim *v)
{
    for (size_t i = 0; i < v->m * v->n; i++)
        v->y[i] = NAN;
}

static void add_noise(const struct victim *v)
{
    for (size_t i = 0; i < v->m * v->n; i++)
        v->y[i] *= 1 + 0x1p-12F * (float)(i * 7 % 5);
}

static void scale_each_row(const struct victim *v)
{
    for (size_t i = 0; i < v->m * v->n; i++)
        v->y[i] *= i % v->n ? 2 : 3;
}

static void assert_diagnosis(struct setup setup, const char *expected)
{
    const struct gate_verdict verdict = setup_judge(setup, (struct exam){M, N, K, 1, 1, true});
    if (verdict.outcome != GATE_REJECTED ||
        (expected ? !strstr(verdict.diagnosis.message, expected) : *verdict.diagnosis.message))
        fail_msg("%s: expected '%s', got '%s' after '%s'", setup.fault->name,
                 expected ? expected : "", verdict.diagnosis.message, verdict.reason.message);
}

static void known_mistakes_are_named(void **state)
{
    (void)state;
    static const struct fault mistakes[] = {
        {"f16 weights as bf16", QB_F16, QB_ACT_F32, "f16 bits read as bf16 in the weights",
         .spoil_weights = read_as_bf16},
        {"truncated weights", QB_F32, QB_ACT_F32, "weights are truncated to bf16",
         .spoil_weights = truncate_weights},
        {"transposed", QB_F32, QB_ACT_F32, "the output is transposed", .spoil_y = transpose_output},
        {"last token", QB_Q4_0, QB_ACT_INT8, "the last 1 of 9 tokens", .spoil_y = drop_last_token},
        {"repacked", QB_Q4_0, QB_ACT_INT8, "were repacked for a CPU",
         .spoil_weights = repack_in_order},
        {"nibbles", QB_Q4_0, QB_ACT_INT8, "high nibble", .spoil_weights = swap_nibbles},
        {"nibbles of Q4_K", QB_Q4_K, QB_ACT_INT8, "high nibble", .spoil_weights = swap_nibbles},
        {"interleaved", QB_Q4_0, QB_ACT_INT8, "values 2i and 2i + 1",
         .spoil_weights = interleave_nibbles},
        {"default zero point", QB_Q4_1, QB_ACT_INT8, "missing, and a default of 8",
         .spoil_weights = default_the_zero_point},
        {"offset", QB_Q8_0, QB_ACT_INT8, "activations' zero point is missing", true,
         .multiply = keep_the_offset},
        {"u8 by s8", QB_Q8_0, QB_ACT_INT8, "2 products of unsigned activations", true,
         .multiply = saturate},
        {"moved signs", QB_Q8_0, QB_ACT_INT8, "-128 keeps its sign", true, .multiply = move_signs},
    };
    for (size_t i = 0; i < QB_COUNT(mistakes); i++)
        assert_diagnosis((struct setup){&mistakes[i], .broken = true}, mistakes[i].diagnosis);
}

/* As at OpenVINO's Python boundary, whether or not the bf16 product inside is declared. */
static void a_bf16_output_read_as_f16_is_named(void **state)
{
    (void)state;
    static const struct arithmetic bf16 = {.x.to = QB_ROUND_BF16, .w.to = QB_ROUND_BF16};
    static const struct fault output = {"output", QB_F32, .spoil_y = show_bf16_as_f16},
                              both = {"both", QB_F32, .spoil_x = pass_f16_as_bf16,
                                      .spoil_y = show_bf16_as_f16};
    for (int hidden = 0; hidden < 2; hidden++) {
        const struct gate_verdict alone = setup_judge((struct setup){&output, true, &bf16, hidden},
                                                      (struct exam){M, N, K, 1, 1, true});
        assert_string_equal(alone.diagnosis.message, "bf16 bits read as f16 in the output");
        assert_diagnosis(
            (struct setup){&both, true, &bf16, hidden},
            "bf16 bits read as f16 in the output, and f16 bits read as bf16 in the activations");
    }
}

static void an_undeclared_rounding_gets_the_line_that_declares_it(void **state)
{
    (void)state;
    static const struct fault honest = {.name = "undeclared", .type = QB_F32};
    static const struct arithmetic all_bf16 = {
        .x.to = QB_ROUND_BF16, .w.to = QB_ROUND_BF16, .y = QB_ROUND_BF16};
    for (size_t i = 0; i < declaration_count; i++)
        assert_diagnosis((struct setup){&honest, false, &declarations[i], true},
                         arithmetic_spell(&declarations[i], SPELL_PYTHON).text);
    assert_diagnosis(
        (struct setup){&honest, false, &(struct arithmetic){.x.to = QB_ROUND_INT8}, true},
        "{\"x\": \"int8\"}");
    assert_diagnosis(
        (struct setup){&honest, false, &all_bf16, true},
        "`rounding = {\"x\": \"bf16\", \"w\": \"bf16\", \"y\": \"bf16\"}` in Python, or "
        "`plan->x = QB_ROUND_BF16; plan->w = QB_ROUND_BF16; plan->y = QB_ROUND_BF16;`");
}

static void check_gemm_and_model_show_it(void **state)
{
    (void)state;
    static const char diagnosis[] =
        "a constant factor: every output is 1.5 times what it should be";
    const char *faulty = build_path("tests/faulty_backend.so"), *file = scratch_path("rows.json");
    const char *out = format_text("--benchmark_out=%s", file);
    const struct execution check =
        RUN("FAULT=corrupt", "quantbench", "check", faulty, "--types", "bf16");
    assert_status(check, 1);
    assert_contains(check.err, format_text("diagnosis: BF16: %s\n", diagnosis));

    const char *model =
        write_tiny_model("f16.gguf", (struct tiny_model){"qwen3", QB_F16, .layers = 2});
    const char *const commands[][16] = {
        {"FAULT=corrupt", "quantbench-gemm", "--backends", faulty, "--types", "bf16", "--shapes",
         "40x64", "--tokens", "3", "--threads", "1", "--benchmark_dry_run", out},
        {"FAULT=corrupt", "quantbench-model", "--backends", faulty, "--model", model, "--configs",
         "bf16", "--tokens=8", "--quality-tokens=8", "--threads", "1", "--benchmark_dry_run", out},
    };
    for (size_t i = 0; i < QB_COUNT(commands); i++) {
        const struct execution run = run_program(commands[i]);
        assert_status(run, 1);
        assert_contains(run.out, diagnosis);
        assert_string_equal(text_at(find_row(read_json(file), "/REJECTED"), "diagnosis"),
                            diagnosis);
    }
}

/* Some declaration would cover the noise, and a factor nearly gives the scaled rows. */
static void what_no_cause_explains_gets_none(void **state)
{
    (void)state;
    static const struct fault others[] = {
        {"all NaN", QB_Q8_0, QB_ACT_INT8, .spoil_y = write_nan},
        {"noise", QB_F16, QB_ACT_F32, .spoil_y = add_noise},
        {"two factors", QB_F32, QB_ACT_F32, .spoil_y = scale_each_row},
    };
    for (size_t i = 0; i < QB_COUNT(others); i++)
        assert_diagnosis((struct setup){&others[i], .broken = true}, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_mistakes_are_named),
        cmocka_unit_test(a_bf16_output_read_as_f16_is_named),
        cmocka_unit_test(an_undeclared_rounding_gets_the_line_that_declares_it),
        cmocka_unit_test(check_gemm_and_model_show_it),
        cmocka_unit_test(what_no_cause_explains_gets_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
