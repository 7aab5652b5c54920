/* quantbench report on the loads of many commits. Nothing is measured. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/sample_run.h"

enum { MAX_RUNS = 2000 }; /* as the manual says */

struct load {
    double heap, rss; /* over a floor of 100 MiB */
    const char *model;
};

/* The dates tie, so the order of the arguments decides. */
static const char *write_load(const char *folder, size_t index, struct load load)
{
    const char *path = scratch_path(format_text("%s/%04zu.json", folder, index));
    const double floor_bytes = 100 << 20;
    json_t *context =
        json_pack("{ss ss ss ss ss ss*}", "quantbench_format", "1", "date",
                  "2026-03-01T08:00:00+00:00", "commit", "0123456789ab", "project_commit",
                  format_text("c%06zufffff", index), "project_commit_subject",
                  format_text("Change <%zu>", index), "model_fingerprint", load.model);
    json_t *sites = json_pack("[{ss sf} {ss sf}]", "function", "keep", "bytes_at_peak", floor_bytes,
                              "function", "stage", "bytes_at_peak", (load.heap - 1) * floor_bytes);
    json_t *file = json_pack("{so s[{ss ss ss ss sf sf sf so}]}", "context", context, "benchmarks",
                             "run_name", "load/profile/mine", "gate", "unchecked", "backend",
                             "profile", "policy", "mine", "floor_bytes", floor_bytes, "peak_ratio",
                             load.heap, "peak_rss_ratio", load.rss, "call_sites", sites);
    assert_int_equal(json_dump_file(file, path, 0), 0);
    json_decref(file);
    return path;
}

static struct execution report_on(const char *folder, const char *path_variable)
{
    return RUN("sh", "-c", "PATH=$3; exec \"$1\" report \"$2\"/*.json -o \"$2/out\"", "sh",
               build_path("bin/quantbench"), scratch_path(folder), path_variable);
}

static const char *screen_of(const char *folder, const struct load *loads, size_t count)
{
    scratch_directory(folder);
    for (size_t i = 0; i < count; i++)
        write_load(folder, i, loads[i]);
    const struct execution run = report_on(folder, "/nonexistent");
    assert_status(run, 0);
    return unwrapped(run.out);
}

static void of_500_commits_the_one_that_jumped_comes_first(void **unused)
{
    (void)unused;
    scratch_directory("long");
    for (size_t i = 0; i < 500; i++)
        write_load("long", i,
                   (struct load){.heap = i < 321 ? 1 : 1.5, .rss = 2 + 0.05 * (double)(i % 3)});
    assert_status(report_on("long", getenv("PATH")), 0);
    const char *out = scratch_path("long/out"), *page = file_in(out, "report.html");
    IN_ORDER(page, "over 500 commits",
             "At c000321 (&quot;Change &lt;321&gt;&quot;), the peak heap of mine rose 50%",
             "from 100.0 MiB to 150.0 MiB.", "stage() took 50.0 MiB more", "has not come back down",
             "<img alt=\"Memory over commits", "All 500 commits", "The newest run, at c000499");
    assert_int_equal(count_of(page, "<img"), 2);
    assert_in_range(strlen(page), 1, 400 << 10);
    const char *summary = file_in(out, "summary.md"), *svg = file_in(out, "heap-over-commits.svg");
    IN_ORDER(summary, "At c000321", "| c000488 | 1.500 |", "| c000499 |");
    assert_in_range(count_of(summary, "\n"), 1, 120);
    assert_contains(svg, ">c000321: 1.00 to 1.50<");
    assert_contains(svg, ">c000499<");
    assert_in_range(count_of(svg, ">c000"), 5, 20);
}

static void a_jump_that_lasts_outranks_one_that_was_undone(void **unused)
{
    (void)unused;
    const struct load loads[] = {{1, 3, "a"},   {1.2, 3, "b"}, {1.2, 3, "b"},
                                 {2.4, 3, "b"}, {1.2, 3, "b"}, {1.2, 4.5, "b"}};
    IN_ORDER(screen_of("mixed", loads, QB_COUNT(loads)), "At c000005", "peak RSS of mine rose 50%",
             "At c000001", "rose 20%", "The model changed there too", "At c000003", "rose 100%",
             "came back down at c000004");
}

static void a_creep_or_a_fall_is_no_jump(void **unused)
{
    (void)unused;
    const struct load creep[] = {{1, 2, NULL}, {1.08, 2, NULL}, {1.16, 2, NULL}},
                      fall[] = {{2, 2, NULL}, {1, 2, NULL}};
    IN_ORDER(screen_of("creep", creep, QB_COUNT(creep)),
             "jump? No: ", "went up from 100.0 MiB at c000000 to 116.0 MiB at c000002");
    IN_ORDER(screen_of("fall", fall, QB_COUNT(fall)), "jump? No: ", "went down from 200.0 MiB");
    assert_lacks(screen_of("first", fall, 1), "jump");
}

static void many_runs_of_one_commit_get_a_row_each_up_to_the_limit(void **unused)
{
    (void)unused;
    scratch_directory("same");
    const char *path = write_load("same", 0, (struct load){.heap = 1, .rss = 1}),
               *out = scratch_path("same/out");
    const char *words[MAX_RUNS + 7] = {"PATH=/nonexistent", "quantbench", "report", "-o", out};
    for (size_t i = 0; i <= MAX_RUNS; i++)
        words[5 + i] = path;
    assert_refused(run_program(words), "at most 2000 runs");
    words[5 + 101] = NULL;
    assert_status(run_program(words), 0);
    IN_ORDER(file_in(out, "summary.md"), "in 101 runs", "\n| 1: same/", "\n| 101: same/");
}

static void write_rows(size_t commit, size_t rows, size_t risen)
{
    const char *path = scratch_path(format_text("rows/%zu.json", commit));
    json_t *cases = json_array();
    for (size_t i = 0; i < rows; i++) /* each policy has two rows, and the second is the higher */
        json_array_append_new(
            cases, json_pack("{ss ss ss ss si sf sf}", "run_name",
                             format_text("load/native/%zu", i), "gate", "unchecked", "backend",
                             "native", "policy", format_text("p%zu", i / 2), "compute_threads",
                             (int)(1 + i % 2), "floor_bytes", 100.0 * (1 << 20), "peak_ratio",
                             i == risen ? 1.5
                             : i % 2    ? 2.0
                                        : 1.0));
    json_t *file = json_pack("{s{ss ss} so}", "context", "quantbench_format", "1", "project_commit",
                             format_text("c%zu", commit), "benchmarks", cases);
    assert_int_equal(json_dump_file(file, path, 0), 0);
    json_decref(file);
}

static void every_row_is_followed(void **unused)
{
    (void)unused;
    scratch_directory("rows");
    write_rows(0, 400, SIZE_MAX);
    write_rows(1, 400, 398);
    const struct execution run = report_on("rows", "/nonexistent");
    assert_status(run, 0);
    IN_ORDER(unwrapped(run.out), "At c1, the peak heap of p199 on 1 thread rose 50%",
             "p199 on 1 thread went up from 100.0 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_500_commits_the_one_that_jumped_comes_first),
        cmocka_unit_test(a_jump_that_lasts_outranks_one_that_was_undone),
        cmocka_unit_test(a_creep_or_a_fall_is_no_jump),
        cmocka_unit_test(every_row_is_followed),
        cmocka_unit_test(many_runs_of_one_commit_get_a_row_each_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
