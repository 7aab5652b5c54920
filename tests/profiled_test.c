/* A profile shows the program's memory, and the program runs as it does alone. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/models.h"
#include "tests/support/support.h"

#define MIB 1048576.0
#define WORDS(...) \
    "quantbench", "profile", "-m", model, format_text("--benchmark_out=%s", result), __VA_ARGS__
/* The timeout turns a hang into a failure. */
#define PROFILE(...) RUN(WORDS("--timeout=60", __VA_ARGS__))

/* What the C library allocates for threads and for opening a library. */
static const double FEW_BYTES = 16 << 10;
static const char *model, *result, *mapped, *unruly;

static int prepare(void **state)
{
    (void)state;
    model = write_test_model("model.gguf", &(struct test_tensor){QB_Q8_0, 32, 32, 1}, 1);
    result = scratch_path("profile.json");
    mapped = build_path("tests/mapped");
    unruly = build_path("tests/unruly");
    return 0;
}

static const json_t *row_of(struct execution run)
{
    assert_status(run, 0);
    const json_t *row = find_row(read_json(result), "load/profile/");
    assert_string_not_equal(text_at(row, "ended_by"), "timeout");
    return row;
}

static void assert_within(const char *name, const json_t *row, const char *key, double least,
                          double most)
{
    if (!(number_at(row, key) >= least && number_at(row, key) <= most))
        fail_msg("%s: %s is %.0f, not from %.0f to %.0f", name, key, number_at(row, key), least,
                 most);
}

static const json_t *assert_peak(const char *name, struct execution run, double bytes, double slack)
{
    const json_t *row = row_of(run);
    if (strcmp(text_at(row, "heap"), "measured") != 0)
        fail_msg("%s: %s", name, text_at(row, "heap"));
    assert_within(name, row, "peak_bytes", bytes, bytes + slack);
    return row;
}

/* ---- The right figure ---- */

static void a_resized_block_is_one_block_with_the_rss_that_it_has_alone(void **state)
{
    (void)state;
    const char *const names[] = {"grow_block", "grow_mapping"};
    for (size_t i = 0; i < QB_COUNT(names); i++) {
        const json_t *row = assert_peak(names[i], PROFILE("--", mapped, names[i]), 16 * MIB, 0);
        assert_within(names[i], row, "allocated_bytes", 16 * MIB, 16 * MIB);
        assert_within(names[i], row, "peak_rss_bytes", 15 * MIB, 21 * MIB);
    }
}

static void a_mapping_counts_by_its_touched_pages(void **state)
{
    (void)state;
    const char *const names[] = {"untouched", "vast", "reserved", "written_file", "replaced"};
    for (size_t i = 0; i < QB_COUNT(names); i++)
        assert_peak(names[i], PROFILE("--", mapped, names[i], scratch_path("file")), 16 * MIB, 0);
    assert_peak("countless", PROFILE("--", mapped, "countless", "20000"), 20000.0 * getpagesize(),
                0);
}

static void what_processes_share_counts_once(void **state)
{
    (void)state;
    const char *const names[] = {"shared_file", "shared_segment", "two_views", "killed_child",
                                 "vforked"};
    for (size_t i = 0; i < QB_COUNT(names); i++)
        assert_peak(names[i], PROFILE("--", mapped, names[i]), 16 * MIB, 0);
}

static void what_any_process_holds_at_the_awaited_line_stays(void **state)
{
    (void)state;
    const char *const names[] = {"daemonized", "freed_by_parent", "hasty"};
    for (size_t i = 0; i < QB_COUNT(names); i++) {
        const json_t *row =
            assert_peak(names[i], PROFILE("--until=loaded", "--", mapped, names[i]), 32 * MIB, 0);
        assert_within(names[i], row, "transient_bytes", 0, 0);
    }
}

/* Set QB_SEEDS to try more. A fall of under 16 KiB may pass without a count of touched pages. */
static void random_programs_agree_with_a_model(void **state)
{
    (void)state;
    const double slack = 4000; /* for threads' tables, and less than a page */
    const char *wanted = getenv("QB_SEEDS");
    const long seeds = wanted ? strtol(wanted, NULL, 10) : 8;
    for (long seed = 0; seed < seeds; seed++) {
        const struct execution run =
            PROFILE("--until=live$", "--", build_path("tests/random"), format_text("%ld", seed));
        const double peak = strtod(run.out, NULL);
        assert_contains(run.out, ", and ");
        const double live = strtod(strstr(run.out, ", and ") + strlen(", and "), NULL);
        const char *name = format_text("seed %ld", seed);
        const json_t *row = assert_peak(name, run, peak - (16 << 10), (16 << 10) + slack);
        const double transient = number_at(row, "peak_bytes") - live;
        assert_within(name, row, "transient_bytes", transient - slack, transient);
    }
}

/* ---- As it runs alone ---- */

static void an_unruly_program_runs_and_is_measured(void **state)
{
    (void)state;
    const char *const names[] = {"deep_bound", "by_name", "paused_child", "first_thread_ends",
                                 "limited"};
    for (size_t i = 0; i < QB_COUNT(names); i++)
        assert_peak(names[i], PROFILE("--", unruly, names[i], build_path("tests/unruly_plugin")),
                    16 * MIB, FEW_BYTES);
    for (size_t i = 0; i < 30; i++)
        assert_peak("exit_while_allocating", PROFILE("--", unruly, "exit_while_allocating"),
                    16 * MIB, FEW_BYTES);
}

static void a_program_keeps_its_allocator(void **state)
{
    (void)state;
    assert_lacks(PROFILE("--", "cat", "/proc/self/maps").out, "jemalloc");
    const char *const command = "LD_PRELOAD=$LD_PRELOAD:libjemalloc.so.2 exec \"$0\" \"$@\"";
    const json_t *row = row_of(PROFILE("--", "sh", "-c", command, build_path("tests/known_cpp")));
    assert_string_equal(text_at(row, "heap"), "measured");
    assert_true(number_at(find_site(row, "model::convert"), "bytes_at_peak") == 2 * MIB);
    row_of(PROFILE("--", "sh", "-c", command, build_path("tests/known_cpp"), "too-much"));
    /* This one copies a block that grows. */
    assert_peak("on jemalloc", PROFILE("--", "sh", "-c", command, mapped, "grow_block"), 16 * MIB,
                MIB);
}

static void the_rss_of_many_threads_leaves_the_profiler_out(void **state)
{
    (void)state;
    const json_t *row =
        assert_peak("crowded", PROFILE("--until=loaded", "--", unruly, "crowded", "100"), 16 * MIB,
                    4 * FEW_BYTES);
    assert_within("crowded", row, "peak_rss_bytes", 16 * MIB, 26 * MIB);
}

/* A locked stack is all resident, and yet no heap. */
static void locking_all_memory_leaves_the_profiler_out(void **state)
{
    (void)state;
    const struct execution run = PROFILE("--until=loaded", "--", unruly, "locked", "0");
    if (strstr(run.err, "exited with status 4"))
        skip();
    const json_t *row = assert_peak("locked", run, 16 * MIB, 0);
    assert_within("locked", row, "peak_rss_bytes", 15 * MIB, 24 * MIB);
    assert_peak("locked", PROFILE("--until=loaded", "--", unruly, "locked", "4"), 16 * MIB,
                FEW_BYTES);
}

static void a_suspended_thread_holds_no_other_up_for_long(void **state)
{
    (void)state;
    const char *heap = text_at(row_of(PROFILE("--", unruly, "suspended_thread")), "heap");
    if (strcmp(heap, "measured") != 0)
        assert_contains(heap, "not measured: a signal suspended");
}

static void a_program_with_a_sanitizer_runs_and_gets_its_rss(void **state)
{
    (void)state;
    const char *const flags[][2] = {{"-fsanitize=address", "-O0"},
                                    {"-fsanitize=address", "-static-libasan"},
                                    {"-fsanitize=thread", "-O0"}};
    const char *program = scratch_path("sanitized"), *leaks = "ASAN_OPTIONS=detect_leaks=0";
    size_t tried = 0;
    for (size_t i = 0; i < QB_COUNT(flags); i++) {
        if (RUN("cc", "-I.", "-D_GNU_SOURCE", flags[i][0], flags[i][1], "tests/programs/unruly.c",
                "-o", program)
                    .status != 0 ||
            RUN(leaks, program, "hold_16").status != 0)
            continue;
        const json_t *row = row_of(RUN(leaks, WORDS("--", program, "hold_16")));
        assert_contains(text_at(row, "heap"), "a sanitizer");
        assert_true(number_at(row, "peak_rss_bytes") > 16 * MIB);
        tried++;
    }
    if (!tried)
        skip();
}

/* Nobody ever reads the pipe. */
static void a_stalled_reader_holds_up_neither_the_timeout_nor_a_signal(void **state)
{
    (void)state;
    const char *script = "rm -f \"$0\"; mkfifo \"$0\"; exec \"$@\" 1<>\"$0\"";
    const char *pipe = scratch_path("pipe"), *ready = scratch_path("ready");
#define STALLED(...)                                                                   \
    "timeout", "--preserve-status", "--kill-after=10", "30", "sh", "-c", script, pipe, \
        build_path("bin/quantbench"), "profile", "-m", model, "--until=nope", __VA_ARGS__
    struct execution run = RUN(STALLED("--timeout=0.1", "--", "yes"));
    assert_status(run, 1);
    assert_contains(run.err, "before the timeout");

    const pid_t process = start_program((const char *const[]){
        STALLED("--", "sh", "-c", "head -c 140000 /dev/zero; : >\"$0\"; exec yes", ready), NULL});
    for (int tries = 0; !file_exists(ready) && tries < 500; tries++)
        usleep(10000);
    kill(process, SIGTERM);
    assert_status(finish_program(process), 128 + SIGTERM);

    /* One that is only slow loses nothing. */
    run = RUN("sh", "-c", "\"$@\" | { sleep 0.4; wc -c; }", "sh", build_path("bin/quantbench"),
              "profile", "-m", model, "--until=nope", "--", "head", "-c", "100000", "/dev/zero");
    assert_string_equal(run.out, "100000\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resized_block_is_one_block_with_the_rss_that_it_has_alone),
        cmocka_unit_test(a_mapping_counts_by_its_touched_pages),
        cmocka_unit_test(what_processes_share_counts_once),
        cmocka_unit_test(what_any_process_holds_at_the_awaited_line_stays),
        cmocka_unit_test(random_programs_agree_with_a_model),
        cmocka_unit_test(an_unruly_program_runs_and_is_measured),
        cmocka_unit_test(a_program_keeps_its_allocator),
        cmocka_unit_test(the_rss_of_many_threads_leaves_the_profiler_out),
        cmocka_unit_test(locking_all_memory_leaves_the_profiler_out),
        cmocka_unit_test(a_suspended_thread_holds_no_other_up_for_long),
        cmocka_unit_test(a_program_with_a_sanitizer_runs_and_gets_its_rss),
        cmocka_unit_test(a_stalled_reader_holds_up_neither_the_timeout_nor_a_signal),
    };
    return cmocka_run_group_tests(tests, prepare, NULL);
}
