/* Plug-ins, as quantbench-gemm and `quantbench check` treat them. */
#include <string.h>

#include "tests/support/support.h"

static const char *unruly(void)
{
    return build_path("tests/unruly_backend.so");
}

/* The plug-in misbehaves on 2 threads, which come first; its other row and native's must run. */
static void misbehaviour_costs_one_row(void **state)
{
    (void)state;
    static const char *const ways[][2] = {
        {"crash", "it crashed: Illegal instruction"},
        {"exit", "exited, with status 0"},
        {"hang", "it hung"},
        {"fail", "multiply failed"},
        {"past y", "wrote outside y"},
        {"far past y", "wrote outside y"},
        {"before y", "wrote outside y"},
        {"change x", "changed its input: x[0][3]"},
        {"change weights", "the weights are read-only"},
        {"last columns", "only the last 3 columns, all zero"},
        {"late", "only while timed"},
    };
    for (size_t i = 0; i < QB_COUNT(ways); i++) {
        const struct execution run =
            RUN(format_text("UNRULY=%s", ways[i][0]), "quantbench-gemm", "--backends",
                format_text("native,%s", unruly()), "--types=f32", "--shapes=21x40", "--tokens=16",
                "--threads=2,1", strcmp(ways[i][0], "hang") ? "--timeout=60" : "--timeout=2",
                "--benchmark_min_time=12x", "--benchmark_repetitions=2", "--benchmark_format=json");
        assert_status(run, 1);
        const json_t *results = parse_json(run.out), *row = find_row(results, "/REJECTED");
        assert_int_equal(count_rows(results, "/REJECTED"), 1);
        assert_string_equal(text_at(row, "name"),
                            "gemm/mine/F32/act:f32/M:16/N:21/K:40/cache:hot/threads:2/REJECTED");
        assert_string_equal(text_at(row, "gate"), "rejected");
        assert_contains(text_at(row, "error_message"), ways[i][1]);
        assert_true(number_at(row, "real_time") == 0);
        assert_null(json_object_get(row, "flops_per_second"));
        assert_null(json_object_get(row, "prepare_seconds"));
        assert_true(number_at(find_row(results, "_median"), "prepare_seconds") > 0);
        assert_int_equal(count_rows(results, "_median"), 3);
    }
}

static void a_rejection_is_replayed_by_its_command(void **state)
{
    (void)state;
    size_t size;
    const char *bytes = read_file(unruly(), &size),
               *path = scratch_file("it's `mine`.so", bytes, size);
    const struct execution first =
        RUN("UNRULY=last columns", "quantbench-gemm", "--backends", path, "--types=f32",
            "--shapes=21x40", "--tokens=3", "--threads=2", "--seed=5", "--benchmark_format=json");
    const char *reason = text_at(find_row(parse_json(first.out), "/REJECTED"), "error_message");
    assert_contains(reason, "only with 2 threads");
    assert_contains(first.out, "\"quantbench-gemm --backends ");
    assert_lacks(first.out, scratch_path(""));
    assert_contains(first.err, "Replay: quantbench-gemm ");
    const char *replay = strstr(first.err, "quantbench-gemm --backends");
    const struct execution second =
        RUN("UNRULY=last columns", "sh", "-c",
            format_text("\"$0\"/%.*s --benchmark_format=json", (int)strcspn(replay, "\n"), replay),
            build_path("bin"));
    assert_status(second, 1);
    assert_string_equal(text_at(find_row(parse_json(second.out), "/REJECTED"), "error_message"),
                        reason);
}

static void backends_are_compared_and_may_print(void **state)
{
    (void)state;
    const struct execution run =
        RUN("UNRULY=print", "quantbench-gemm", "--backends",
            format_text("native,%s,%s", unruly(), build_path("tests/example_backend.so")),
            "--types=f32,q4_0", "--shapes=32x64", "--tokens=2", "--threads=1",
            "--benchmark_min_time=3x", "--benchmark_format=json");
    assert_status(run, 0);
    const json_t *results = parse_json(run.out);
    assert_string_equal(text_at(json_object_get(results, "context"), "backend_mine#2"), "1.0");
    assert_string_equal(text_at(find_row(results, "gemm/mine/Q4_0"), "gate"), "skipped");
    assert_contains(strstr(run.err, "Speed of native over"),
                    "gemm/mine#2/F32/act:f32/M:2/N:32/K:64/cache:hot/threads:1  ");
}

static void what_is_no_plugin_is_refused(void **state)
{
    (void)state;
    assert_refused(RUN("quantbench-gemm", "--backends", scratch_text("notes.so", "not a library")),
                   "is not a quantbench backend");
    assert_refused(RUN("quantbench", "check", build_path("tests/example_loader.so")),
                   "does not export qb_backend_entry");
    assert_refused(RUN("UNRULY=incomplete", "quantbench", "check", unruly()), "has no multiply");
    assert_refused(RUN("quantbench", "check", "./missing.so"), "no such file");
    assert_refused(RUN("quantbench-gemm", "--backends", "mkl"), "there is no backend 'mkl'");
}

static void check_tells_right_from_wrong(void **state)
{
    (void)state;
    const struct execution right =
        RUN("quantbench", "check", build_path("tests/example_backend.so"), "--types=f32,f16",
            "--quick");
    assert_status(right, 0);
    assert_contains(right.out, "F32          passed");
    const struct execution wrong =
        RUN("UNRULY=past y", "quantbench", "check", unruly(), "--types=f32", "--quick");
    assert_status(wrong, 1);
    assert_contains(wrong.err, "wrote outside y");
    assert_status(RUN("quantbench", "check", unruly(), "--types=q4_0"), 2);
}

/* The first command that `run` offers, when it is pasted into a shell. */
static struct execution replay(const char *setting, struct execution run)
{
    const char *command = strstr(run.err, "Replay: ");
    assert_non_null(command);
    command += strlen("Replay: ");
    return RUN(setting, "sh", "-c",
               format_text("'%s'/%.*s", build_path("bin"), (int)strcspn(command, "\n"), command));
}

static void the_replay_of_a_check_repeats_its_failure(void **state)
{
    (void)state;
    const char *setting = "UNRULY=last columns";
    const struct execution run =
        RUN(setting, "quantbench", "check", unruly(), "--types=f32", "--quick");
    const struct execution again = replay(setting, run);
    const char *reason = strstr(run.err, "on exact input");
    assert_non_null(reason);
    assert_status(again, 1);
    assert_contains(format_text("%s%s", again.out, again.err), format_text("%.40s", reason));
}

static void check_covers_the_optional_entries(void **state)
{
    (void)state;
    static const char *const ways[][2] = {
        {"CARELESS=multiply_in_team", "F32, multiply_in_team: job 18 of 19"},
        {"CARELESS=multiply_all", "F32, multiply_all: job 16 of 19"},
        {"CARELESS=restore", "F32, restore: rows 7 to 33 of 48"},
        {"CARELESS=room", "it wrote outside the room"},
        {"CARELESS=is_reentrant", "two contexts that multiply at once"}};
    const char *careless = build_path("tests/careless_backend.so");
    assert_status(RUN("quantbench", "check", careless, "--types=f32", "--quick"), 0);
    for (size_t i = 0; i < QB_COUNT(ways); i++) {
        const struct execution run =
            RUN(ways[i][0], "quantbench", "check", careless, "--types=f32", "--quick");
        assert_status(run, 1);
        assert_contains(run.err, ways[i][1]);
        if (i == 0)
            assert_string_equal(replay(ways[i][0], run).err, run.err);
    }
}

static void check_reaches_long_prompts_and_long_rows(void **state)
{
    (void)state;
    static const char *const ways[][2] = {{"UNRULY=many tokens", "--tokens 2048"},
                                          {"UNRULY=long rows", "x28672"}};
    for (size_t i = 0; i < QB_COUNT(ways); i++) {
        const struct execution run =
            RUN(ways[i][0], "quantbench", "check", unruly(), "--types=f32");
        assert_status(run, 1);
        assert_contains(run.err, ways[i][1]);
    }
}

static void another_order_of_summing_is_only_a_warning(void **state)
{
    (void)state;
    const struct execution run =
        RUN("UNRULY=other order", "quantbench", "check", unruly(), "--types=f32");
    assert_status(run, 0);
    assert_contains(run.err, "the bits differ between 1 and");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(misbehaviour_costs_one_row),
        cmocka_unit_test(a_rejection_is_replayed_by_its_command),
        cmocka_unit_test(backends_are_compared_and_may_print),
        cmocka_unit_test(what_is_no_plugin_is_refused),
        cmocka_unit_test(check_tells_right_from_wrong),
        cmocka_unit_test(the_replay_of_a_check_repeats_its_failure),
        cmocka_unit_test(check_covers_the_optional_entries),
        cmocka_unit_test(check_reaches_long_prompts_and_long_rows),
        cmocka_unit_test(another_order_of_summing_is_only_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
