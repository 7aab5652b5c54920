/* quantbench-gemm and `quantbench machine`, as a user runs them. */
#include <math.h>
#include <string.h>

#include "kernels/cpu.h"
#include "kernels/tier.h"
#include "profiles/system.h"
#include "tests/support/support.h"

#define GEMM(...)                                                                          \
    RUN("quantbench-gemm", UNLESS_GIVEN("--backends=native"), UNLESS_GIVEN("--threads=1"), \
        "--benchmark_min_time=2x", "--benchmark_repetitions=2", __VA_ARGS__)

static const char model[] = "tests/data/ordinary/q4_k_m.gguf";

static void a_row_has_its_documented_keys(void **state)
{
    (void)state;
    const struct execution run =
        GEMM("--types", "Q4_k", "--shapes", "512 X 1024", "--tokens=1", "--benchmark_format=json");
    assert_status(run, 0);
    const json_t *results = parse_json(run.out);
    const json_t *row =
        find_row(results, "gemm/native/Q4_K/act:int8/M:1/N:512/K:1024/cache:cold/threads:1");
    assert_string_equal(text_at(row, "gate"), "passed");
    assert_contains(text_at(row, "kernel"),
                    format_text("gemv_q4_k_int8_1x16_%s", text_at(row, "isa")));
    assert_contains(text_at(row, "tuning"), "streams=");
    assert_true(number_at(row, "cosine") > 0.9999 && number_at(row, "cosine") < 1);
    assert_true(number_at(row, "error_over_bound") > 0 && number_at(row, "error_over_bound") <= 1);
    const double seconds = number_at(row, "real_time") * 1e-6, bytes = 512 * 4 * 144;
    assert_true(fabs(number_at(row, "flops_per_second") * seconds / (2 * 512 * 1024) - 1) < 1e-6);
    assert_true(fabs(number_at(row, "bytes_per_second") * seconds / bytes - 1) < 1e-6);
    assert_true(fabs(number_at(row, "bandwidth_fraction") *
                         number_at(row, "read_bytes_per_second") * seconds / bytes -
                     1) < 1e-6);
    assert_true(number_at(row, "roofline_fraction") >= number_at(row, "bandwidth_fraction"));
    assert_true(number_at(row, "weight_copies") * bytes >= 128 << 20);
    if (json_object_get(row, "prepared_bytes"))
        assert_true(number_at(row, "prepared_bytes") <= 1.03 * bytes);
    assert_string_equal(text_at(find_row(results, "_median"), "type"), "Q4_K");
}

static void a_model_is_timed_as_stored_and_converted(void **state)
{
    (void)state;
    const struct execution run = GEMM("--model", model, "--tokens=2", "--benchmark_format=json");
    assert_status(run, 0);
    const json_t *results = parse_json(run.out);
    const json_t *first = json_array_get(json_object_get(results, "benchmarks"), 0), *row;
    size_t i, as_stored = 0;
    json_array_foreach(json_object_get(results, "benchmarks"), i, row) {
        const bool stored = json_is_true(json_object_get(row, "as_stored"));
        assert_int_equal(stored, json_object_get(row, "converted_from") == NULL);
        assert_true(number_at(row, "work_share") <= number_at(first, "work_share"));
        as_stored += stored;
    }
    assert_true(as_stored > 0 && count_rows(results, "/Q8_0/act:f16/") > 0 &&
                count_rows(results, "/F16/") > 0);
    assert_contains(text_at(json_object_get(results, "context"), "model_note"),
                    "already quantized");
}

static void names_carry_only_what_was_asked_for(void **state)
{
    (void)state;
    const struct execution run =
        GEMM("--types=q4_0", "--shapes=64x64", "--tokens=4", "--isa=portable", "--layouts=blocks",
             "--activations=bf16", "--benchmark_list_tests");
    assert_string_equal(
        run.out,
        "gemm/native/Q4_0/act:bf16/M:4/N:64/K:64/cache:hot/threads:1/isa:portable/layout:blocks\n"
        "convert/native/Q4_0/from:rows/to:blocks/N:64/K:64/threads:1\n"
        "convert/native/Q4_0/from:blocks/to:rows/N:64/K:64/threads:1\n");
}

/* The weights are small, and only the output is too large. */
static void a_product_that_does_not_fit_is_skipped_with_its_size(void **state)
{
    (void)state;
    const size_t m = 65536, n = qb_available_memory() / (m * sizeof(float)) * 5 / 4;
    const struct execution run =
        GEMM("--types=q8_0", format_text("--shapes=%zux32", n), "--tokens=65536");
    assert_status(run, 2);
    assert_contains(run.err,
                    format_text("needs about %zu bytes", m * (n + 2 * 32) * sizeof(float)));
}

static void impossible_cases_are_skipped_with_their_reason(void **state)
{
    (void)state;
    const struct execution run =
        GEMM("--types=q4_k,q8_0,f16", "--shapes=20x96", "--tokens=2", "--activations=int8",
             "--layouts=panels", "--benchmark_format=json");
    assert_status(run, 0);
    const json_t *results = parse_json(run.out);
    assert_contains(text_at(find_row(results, "gemm/native/Q4_K"), "skip_message"),
                    "96 is not a multiple");
    assert_contains(text_at(find_row(results, "convert/native/Q4_K"), "skip_message"),
                    "96 is not a multiple");
    assert_contains(text_at(find_row(results, "gemm/native/F16"), "skip_message"),
                    "no kernel for int8");
    assert_string_equal(text_at(find_row(results, "convert/native/Q8_0/from:panels"), "gate"),
                        "passed");
    assert_status(GEMM("--types=q4_k", "--shapes=20x96"), 2);
}

static void the_scorecard_pairs_rows(void **state)
{
    (void)state;
    const struct execution run =
        GEMM("--scorecard", "--types=f32", "--shapes=32x64", "--tokens=512", "--backends",
             format_text("native,%s", build_path("tests/example_backend.so")));
    assert_status(run, 0);
    assert_contains(run.out, "f32, M = 512, hot     mine ");
    assert_contains(run.out, "f32, M = 512, hot     the roofline ");
    assert_contains(run.out, "F32 32x64 T=1");
}

static void bf16_activations_are_held_against_the_bf16_peak(void **state)
{
    (void)state;
    const json_t *results = parse_json(GEMM("--scorecard", "--types=bf16", "--shapes=64x256",
                                            "--tokens=64", "--benchmark_format=json")
                                           .out);
    const json_t *narrow = find_row(results, "/act:bf16/"), *wide = find_row(results, "/act:f32/");
    const bool has_instructions = qb_tier_best(qb_cpu_features())->bf16;
    assert_int_equal(json_is_number(json_object_get(narrow, "bf16_peak_flops")), has_instructions);
    const double peak = fmax(number_at(narrow, "f32_peak_flops"),
                             has_instructions ? number_at(narrow, "bf16_peak_flops") : 0);
    assert_true(
        fabs(number_at(narrow, "roofline_fraction") * peak / number_at(narrow, "flops_per_second") -
             1) < 1e-6);
    assert_true(number_at(wide, "roofline_fraction") == number_at(wide, "fma_peak_fraction"));
}

static void bad_input_is_refused_with_its_cause(void **state)
{
    (void)state;
    assert_refused(GEMM("--model", "missing.gguf"), "missing.gguf");
    assert_refused(GEMM("--model", "tests/data/refused/truncated-in-data.gguf"), "truncated");
    assert_refused(GEMM("--model", "Makefile"), "GGUF");
    assert_refused(GEMM("--model", "tests/data/ordinary/metadata-only.gguf"), "no weight matrix");
    assert_refused(GEMM("--model", model, "--shapes=7x7"), "has no 7x7 matrix");
    assert_refused(GEMM("--shapes=1024"), "is not NxK");
    assert_refused(GEMM("--tokens=0"), "--tokens");
    assert_refused(GEMM("--types=q4_k_m"), "Q4_K");
    assert_refused(GEMM("--isa=amx"), "it has portable");
    assert_refused(GEMM("--token=1"), "--tokens");
}

static void machine_prints_a_line_for_each_thread_count(void **state)
{
    (void)state;
    const struct execution run = RUN("quantbench", "machine", "--isa=portable", "--threads=1");
    assert_status(run, 0);
    assert_contains(run.out, "read GB/s");
    assert_contains(run.out, "\n  portable        1 ");
    assert_lacks(run.out, "nan");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_has_its_documented_keys),
        cmocka_unit_test(a_model_is_timed_as_stored_and_converted),
        cmocka_unit_test(names_carry_only_what_was_asked_for),
        cmocka_unit_test(a_product_that_does_not_fit_is_skipped_with_its_size),
        cmocka_unit_test(impossible_cases_are_skipped_with_their_reason),
        cmocka_unit_test(the_scorecard_pairs_rows),
        cmocka_unit_test(bf16_activations_are_held_against_the_bf16_peak),
        cmocka_unit_test(bad_input_is_refused_with_its_cause),
        cmocka_unit_test(machine_prints_a_line_for_each_thread_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
