/* A rejection sticks wherever it happened, and nothing that is right gets one. */
#include <string.h>

#include "bench/gate/routine.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

#define BRIEFLY                                                                 \
    "--shapes=128x512", "--tokens=2", "--threads=1", "--benchmark_min_time=1x", \
        "--benchmark_repetitions=1", "--benchmark_format=json"
#define FAULTY(fault, ...)                                                                      \
    RUN(fault, "quantbench-gemm", BRIEFLY, "--backends", build_path("tests/faulty_backend.so"), \
        __VA_ARGS__)

static const char *rejection(struct execution run, const char *part)
{
    return text_at(find_row(parse_json(run.out), format_text("%s/REJECTED", part)),
                   "error_message");
}

static void only_a_finished_check_passes(void **unused)
{
    (void)unused;
    struct gate_verdict row = {0}, silent = {0}, passed = {0};
    assert_int_equal(row.outcome, GATE_NOT_JUDGED);
    assert_false(gate_conclude(&silent, false));
    assert_int_equal(silent.outcome, GATE_REJECTED);
    assert_true(gate_conclude(&passed, true) && gate_include(&row, &passed));
    assert_false(gate_include(&row, &(struct gate_verdict){0}));
    gate_include(&row, &passed);
    assert_false(gate_conclude(&row, true) || gate_skip(&row, "later"));
    assert_int_equal(row.outcome, GATE_REJECTED);
}

static void a_layout_that_loses_must_be_right_too(void **unused)
{
    (void)unused;
    assert_status(FAULTY("FAULT=none", "--types=bf16"), 0);
    const struct execution run = FAULTY("FAULT=rows", "--types=bf16");
    assert_status(run, 1);
    assert_contains(rejection(run, "threads:1"), "in layout 'rows': on exact input");
}

static void weights_are_gated_again_after_a_death(void **unused)
{
    (void)unused;
    const struct execution run =
        FAULTY(format_text("GRAVE=%s", scratch_path("grave")), "--types=bf16", "--layouts=rows",
               "--threads=1,2", "--benchmark_repetitions=60");
    assert_contains(rejection(run, "threads:2/layout:rows"), "it crashed");
    assert_contains(rejection(run, "threads:1/layout:rows"), "on exact input");
    assert_lacks(rejection(run, "threads:1/layout:rows"), "only while timed");
}

static void a_kernel_for_whole_tiles_is_timed(void **unused)
{
    (void)unused;
    const struct execution run = FAULTY("FAULT=whole-tiles", "--types=q8_0", "--activations=int8");
    assert_status(run, 0);
    assert_string_equal(text_at(find_row(parse_json(run.out), "/Q8_0/"), "gate"), "passed");
}

static void weights_stay_for_the_token_counts_that_need_them(void **unused)
{
    (void)unused;
    assert_status(RUN("UNRULY=needs source", "quantbench-gemm", BRIEFLY, "--types=f32",
                      "--backends", build_path("tests/unruly_backend.so")),
                  0);
}

static void only_backends_that_were_asked_for_decide_the_status(void **unused)
{
    (void)unused;
    const char *bin = scratch_directory("copy/bin"),
               *lib = scratch_directory("copy/lib/quantbench");
    assert_status(
        RUN("cp", build_path("bin/quantbench-gemm"), build_path("bin/quantbench-worker"), bin), 0);
    assert_status(RUN("cp", "-r", build_path("lib/quantbench/native.so"),
                      build_path("lib/quantbench/profiler"), lib),
                  0);
    assert_status(RUN("cp", build_path("tests/faulty_backend.so"), format_text("%s/ik.so", lib)),
                  0);
    const char *program = format_text("%s/quantbench-gemm", bin);
    const struct execution run = RUN("FAULT=corrupt", program, BRIEFLY, "--types=bf16");
    assert_status(run, 0);
    assert_contains(rejection(run, "threads:1"), "on exact input");
    assert_status(RUN("FAULT=corrupt", program, BRIEFLY, "--types=bf16", "--backends=native,ik"),
                  1);
}

static void conversions_are_timed_wherever_native_stands(void **unused)
{
    (void)unused;
    const struct execution run = RUN(
        "quantbench-gemm", "--types=q4_0", "--shapes=32x64", "--layouts=nbits", "--backends",
        format_text("%s,native", build_path("tests/example_backend.so")), "--benchmark_list_tests");
    assert_contains(run.out, "convert/native/");
    assert_contains(run.out, "gather/native/");
}

struct copier {
    size_t calls, wrong_call;
    bool is_right[4];
};

static void spoil(void *user, size_t slot, struct qb_random *random)
{
    (void)random;
    ((struct copier *)user)->is_right[slot] = false;
}

static bool copy(void *user, size_t slot, struct qb_error *error)
{
    (void)error;
    struct copier *copier = user;
    copier->is_right[slot] = ++copier->calls != copier->wrong_call;
    return true;
}

static bool check_copy(void *user, size_t slot, struct qb_random *random, struct qb_error *error)
{
    (void)random;
    return ((struct copier *)user)->is_right[slot] || qb_fail(error, "it differs");
}

static void every_call_of_a_routine_is_checked(void **unused)
{
    (void)unused;
    enum { CALLS = 10 };
    for (size_t wrong = 0; wrong <= CALLS; wrong++) {
        struct copier copier = {.wrong_call = wrong};
        const struct gate_routine routine = {&copier, 4, spoil, copy, check_copy};
        struct gate_timing timing;
        struct gate_verdict verdict = {0};
        assert_int_equal(gate_time_routine(&routine, 1, CALLS, &timing, &verdict), wrong == 0);
    }
}

static void a_loader_may_leave_no_work_for_later(void **unused)
{
    (void)unused;
    const struct test_tensor tensors[] = {{QB_F32, 1024, 2048, 1}, {QB_F32, 1024, 1024, 1}};
    const char *model = write_test_model("lazy.gguf", tensors, QB_COUNT(tensors));
    const char *const ways[] = {"LAZY=no", "LAZY=notes", "LAZY=untouched", "LAZY=in view"};
    for (size_t i = 0; i < QB_COUNT(ways); i++) {
        const struct execution run =
            RUN(ways[i], "quantbench-load", "-m", model, "-t", "1", "--benchmark_repetitions=1",
                "--benchmark_format=json", "--backends", build_path("tests/lazy_loader.so"));
        const bool lazy = i > 1;
        assert_status(run, lazy);
        if (lazy)
            assert_contains(rejection(run, ""), "it loads lazily");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_finished_check_passes),
        cmocka_unit_test(a_layout_that_loses_must_be_right_too),
        cmocka_unit_test(weights_are_gated_again_after_a_death),
        cmocka_unit_test(a_kernel_for_whole_tiles_is_timed),
        cmocka_unit_test(weights_stay_for_the_token_counts_that_need_them),
        cmocka_unit_test(only_backends_that_were_asked_for_decide_the_status),
        cmocka_unit_test(conversions_are_timed_wherever_native_stands),
        cmocka_unit_test(every_call_of_a_routine_is_checked),
        cmocka_unit_test(a_loader_may_leave_no_work_for_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
