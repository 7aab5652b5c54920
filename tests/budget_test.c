/* Budgets on memory: each is met, broken or not checked, and only the first passes. */
#include "profiles/heap.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

static const char *model, *known, *out;
static const double MIB = 1 << 20;

#define PROFILE(...) RUN("quantbench", "profile", "-m", model, "--benchmark_out", out, __VA_ARGS__)
#define LOAD(...)                                                          \
    RUN("quantbench", "load", "-m", model, "-t", "1", "--backends=native", \
        "--benchmark_repetitions=1", "--benchmark_out", out, __VA_ARGS__)

/* Its floor is 4 MiB. */
static int write_model(void **unused)
{
    (void)unused;
    model = write_test_model("m.gguf", &(struct test_tensor){QB_F16, 1024, 1024, 1}, 1);
    known = build_path("tests/known");
    out = scratch_path("out.json");
    return 0;
}

static void assert_budget(const char *name, const char *kind, double bytes, const char *state)
{
    const json_t *row = find_row(read_json(out), name);
    assert_true(number_at(row, format_text("%s_limit_bytes", kind)) == bytes);
    assert_string_equal(text_at(row, format_text("%s_budget", kind)), state);
}

/* `known plain` peaks at 64 MiB of heap, and a little more of RSS. */
static void a_budget_in_bytes_is_recorded_and_quoted(void **unused)
{
    (void)unused;
    const struct execution run = PROFILE("--max-peak=64M", "--max-rss=60M", "--", known, "plain");
    assert_status(run, 1);
    assert_budget("known", "peak", 64 * MIB, "met");
    assert_budget("known", "rss", 60 * MIB, "broken");
    assert_contains(run.err, "budget broken: the peak RSS of known is 6");
    assert_contains(run.err, "over the limit of 60.0 MiB");
}

static void a_figure_just_over_its_limit_does_not_read_as_equal(void **unused)
{
    (void)unused;
    const struct execution run = PROFILE("--max-peak=67108863", "--", known, "plain");
    assert_status(run, 1);
    assert_contains(run.err, "is 67108864 bytes, over the limit of 67108863 bytes");
}

static void a_load_has_a_limit_for_each_policy(void **unused)
{
    (void)unused;
    if (!qb_heap_is_possible())
        skip();
    assert_status(LOAD("-p", "packed,f32", "--max-peak=3M", "--max-peak=f32=5M"), 0);
    assert_budget("/packed/", "peak", 3 * MIB, "met");
    assert_budget("/f32/", "peak", 5 * MIB, "met");
    assert_status(
        LOAD("-p", "packed,f32", "--max-peak-ratio=f32=0.5", "--max-peak-ratio=packed=0.9"), 1);
    assert_budget("/f32/", "peak", 2 * MIB, "broken");
    assert_status(LOAD("-p", "f32", "--max-rss=1M"), 1);
    assert_refused(LOAD("-p", "f32", "--max-peak=f32=1M,f32=9M"), "f32=9M");
}

static void a_budget_that_meets_no_row_is_refused(void **unused)
{
    (void)unused;
    assert_refused(LOAD("-p", "copy", "--max-peak-ratio=0.1"), "cannot be checked");
    assert_refused(LOAD("-p", "f32,copy", "--benchmark_filter=copy", "--max-rss=9G"),
                   "cannot be checked");
    assert_refused(RUN("quantbench", "load", "-m", model, "-p", "packed,f32", "--max-rss=9G",
                       "--backends", build_path("tests/unusual_loader.so")),
                   "the budget for f32 cannot be checked");
    assert_status(LOAD("-p", "copy", "--max-rss-ratio=copy=0.1"), 1); /* named, so not exempt */
}

static void after_a_timeout_a_budget_can_be_broken_but_not_met(void **unused)
{
    (void)unused;
    const char *const flags[] = {"--max-peak=1G", "--max-rss-ratio=99", "--max-transient-bytes=0"};
    for (size_t i = 0; i < QB_COUNT(flags); i++) {
        const struct execution run = PROFILE("--timeout=0.05", flags[i], "--", "sleep", "9");
        assert_status(run, 2);
        assert_contains(run.err, "timed out");
        assert_string_equal(text_at(find_row(read_json(out), "sleep"), "budget"), "not measured");
    }
    assert_status(PROFILE("--timeout=0.5", "--max-peak=1G", "--max-rss=1K", "--", "sleep", "9"), 1);
}

static void a_command_that_failed_meets_no_budget(void **unused)
{
    (void)unused;
    assert_status(PROFILE("--max-peak=1G", "--", known, "crash"), 1);
    assert_budget("known", "peak", 1024 * MIB, "not measured");
}

static void transient_bytes_are_not_measured_after_an_exit(void **unused)
{
    (void)unused;
    const struct execution run = PROFILE("--max-transient-bytes=1M", "--", known, "plain");
    assert_status(run, 2);
    assert_contains(run.err, "use --until");
    assert_null(json_object_get(find_row(read_json(out), "known"), "transient_bytes"));
    assert_status(PROFILE("--max-transient-bytes=1M", "--until=listen", "--", known, "server"), 1);
    assert_status(PROFILE("--max-transient-bytes=25M", "--until=listen", "--", known, "server"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_budget_in_bytes_is_recorded_and_quoted),
        cmocka_unit_test(a_figure_just_over_its_limit_does_not_read_as_equal),
        cmocka_unit_test(a_load_has_a_limit_for_each_policy),
        cmocka_unit_test(a_budget_that_meets_no_row_is_refused),
        cmocka_unit_test(after_a_timeout_a_budget_can_be_broken_but_not_met),
        cmocka_unit_test(a_command_that_failed_meets_no_budget),
        cmocka_unit_test(transient_bytes_are_not_measured_after_an_exit),
    };
    return cmocka_run_group_tests(tests, write_model, NULL);
}
