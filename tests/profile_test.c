/* `quantbench profile`, on programs whose allocations are known: see tests/programs/. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profiles/heap.h"
#include "tests/support/models.h"
#include "tests/support/sample_run.h"
#include "tests/support/support.h"

#define MIB 1048576.0
#define WORDS(...) \
    "quantbench", "profile", "-m", model, format_text("--benchmark_out=%s", result), __VA_ARGS__
#define PROFILE(...) RUN(WORDS(__VA_ARGS__))

/* The model's floor is 16 MiB. */
static const char *model, *result, *known;

static int prepare(void **state)
{
    (void)state;
    model = write_test_model("model.gguf", &(struct test_tensor){QB_Q8_0, 2048, 2048, 1}, 1);
    result = scratch_path("profile.json");
    known = build_path("tests/known");
    return 0;
}

static const json_t *row_of(struct execution run, int status)
{
    assert_status(run, status);
    return find_row(read_json(result), "load/profile/");
}

/* Of a scenario that the profiler must see whole. */
static const json_t *profile_of(const char *scenario)
{
    const json_t *row = row_of(PROFILE("--", known, scenario), 0);
    assert_string_equal(text_at(row, "heap"), "measured");
    assert_null(json_object_get(row, "warning"));
    return row;
}

static void assert_near(const json_t *object, const char *key, double expected, double tolerance)
{
    if (!(fabs(number_at(object, key) - expected) <= tolerance))
        fail_msg("%s is %.0f, not %.0f", key, number_at(object, key), expected);
}

static void assert_heap(const json_t *row, double allocated, double peak)
{
    assert_near(row, "allocated_bytes", allocated, 0);
    assert_near(row, "peak_bytes", peak, 0);
    assert_null(json_object_get(row, "transient_bytes")); /* after an exit */
}

static void assert_site(const json_t *row, const char *function, double allocated, double at_peak)
{
    assert_near(find_site(row, function), "allocated_bytes", allocated, 0);
    assert_near(find_site(row, function), "bytes_at_peak", at_peak, 0);
}

/* ---- Known allocations ---- */

static void a_c_program_is_measured_exactly(void **state)
{
    (void)state;
    const json_t *row = profile_of("plain");
    assert_heap(row, 1e8 + 64 * MIB, 64 * MIB);
    assert_near(row, "peak_ratio", 4, 0);
    assert_near(row, "allocations", 1002, 0);
    assert_near(row, "frees", 1001, 0);
    assert_site(row, "churn", 1e8, 0);
    assert_site(row, "keep_weights", 40 * MIB, 40 * MIB); /* and not xmalloc */
    assert_site(row, "stage_file", 24 * MIB, 24 * MIB);
    assert_near(find_site(row, "churn"), "allocations", 1000, 0);
    assert_string_equal(text_at(find_site(row, "churn"), "library"), "known");
    assert_contains(text_at(find_site(row, "churn"), "location"), "known.c:");
    assert_null(json_object_get(row, "jemalloc"));

    assert_string_equal(text_at(row, "name"), "load/profile/known/UNTIMED");
    assert_string_equal(text_at(row, "gate"), "unchecked");
    assert_near(row, "real_time", 0, 0);
    assert_heap(profile_of("chain"), 8192, 8192);
}

static void a_cpp_program_is_measured_exactly_and_still_throws(void **state)
{
    (void)state;
    const char *program = build_path("tests/known_cpp");
    /* The C++ runtime keeps a pool for exceptions. */
    const double pool = number_at(row_of(PROFILE("--", program, "do", "nothing"), 0), "peak_bytes");
    const json_t *row = row_of(PROFILE("--", program), 0);
    const double weights = 4 * MIB + 3 * sizeof(void *);
    assert_heap(row, pool + weights + 2 * MIB, pool + weights + 2 * MIB);
    assert_site(row, "model::Loader::read_weights", weights, weights);
    assert_site(row, "model::convert", 2 * MIB, 2 * MIB);
    assert_status(PROFILE("--", program, "too-much"), 0);
}

static void threads_have_their_own_figures(void **state)
{
    (void)state;
    const json_t *row = profile_of("threads"), *thread;
    assert_site(row, "hold_together", 15 * MIB, 15 * MIB);
    unsigned seen = 0;
    size_t i;
    json_array_foreach(json_object_get(row, "per_thread"), i, thread) {
        double allocated = number_at(thread, "allocated_bytes");
        if (allocated < MIB) /* the first only starts the others */
            continue;
        seen += (unsigned)(allocated / MIB);
        assert_near(thread, "freed_bytes", allocated, 0);
    }
    assert_int_equal(seen, 15);
    assert_site(profile_of("detached"), "detached", 3200 * MIB, 8 * MIB);
}

static void the_peak_is_of_the_sum_of_the_processes(void **state)
{
    (void)state;
    const json_t *row = profile_of("family");
    assert_heap(row, 96 * MIB, 64 * MIB);
    assert_site(row, "hold_16", 32 * MIB, 32 * MIB);
    /* The 32 MiB that a child shares with its parent count once. */
    assert_in_range(number_at(row, "peak_rss_bytes") / MIB, 64, 95);
    assert_in_range(number_at(profile_of("spawner"), "peak_rss_bytes") / MIB, 64, 95);

    /* One after the other, neither freeing its weights, and the second after the command's end. */
    row = row_of(PROFILE("--", "sh", "-c", "\"$0\" plain; \"$0\" plain &", known), 0);
    assert_site(row, "keep_weights", 80 * MIB, 40 * MIB);
}

static void memory_under_another_name_counts(void **state)
{
    (void)state;
    const json_t *row = profile_of("mappings");
    assert_heap(row, 48 * MIB, 48 * MIB);
    assert_near(row, "mapped_bytes", 48 * MIB, 0);
    assert_near(row, "malloc_peak_bytes", 0, 0);
}

static const json_t *assert_kernels_peak(const char *program)
{
    struct execution run = PROFILE("--", program, "spike");
    const json_t *row = row_of(run, 0);
    assert_contains(run.err, "VmHWM:");
    double kernels = 1024 * strtod(strstr(run.err, "VmHWM:") + strlen("VmHWM:"), NULL);
    assert_true(kernels > 200 * MIB);
    assert_near(row, "peak_rss_bytes", kernels, 0.02 * kernels);
    return row;
}

static void peak_rss_is_the_kernels(void **state)
{
    (void)state;
    assert_kernels_peak(known);
    const json_t *row = assert_kernels_peak(build_path("tests/known_static"));
    assert_contains(text_at(row, "heap"), "not measured");
    assert_contains(text_at(row, "heap"), "statically");
    assert_null(json_object_get(row, "peak_bytes"));
}

/* The kernel's record for the program starts from the size of the process that started it. */
static void our_own_memory_is_not_the_programs(void **state)
{
    (void)state;
    const char *ballast = format_text("LD_PRELOAD=%s", build_path("tests/ballast.so"));
    if (!qb_heap_is_possible()) /* a sanitizer must be loaded first, and is ballast enough */
        ballast = "LD_PRELOAD=";
    const json_t *row = row_of(RUN(ballast, WORDS("--", known, "linger")), 0);
    assert_string_equal(text_at(row, "heap"), "measured");
    assert_in_range(number_at(row, "peak_rss_bytes") / MIB, 16, 31);
}

/* ---- Budgets ---- */

static void budgets_hold_as_for_a_load(void **state)
{
    (void)state;
    const json_t *row = row_of(PROFILE("--max-peak-ratio=4", "--", known, "plain"), 0);
    assert_string_equal(text_at(row, "budget"), "met");
    struct execution run = PROFILE("--name=mine", "--max-rss-ratio=3", "--", known, "plain");
    assert_string_equal(text_at(row_of(run, 1), "budget"), "broken");
    assert_contains(run.err, "budget broken: the peak RSS of mine is 6");
    if (qb_heap_is_possible())
        assert_status(
            RUN("MALLOC_CONF=thp:always", WORDS("--max-rss-ratio=4.5", "--", known, "plain")), 0);
}

static void no_budget_passes_on_a_heap_that_misses_something(void **state)
{
    (void)state;
    const char *const cases[] = {"arena", "bypass"}, *cause = "the heap and RSS disagree";
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        struct execution run = PROFILE("--max-peak-ratio=9", "--", known, cases[i]);
        const json_t *row = row_of(run, 2);
        assert_contains(text_at(row, "warning"), cause);
        assert_contains(text_at(row, "heap"), "incomplete");
        assert_string_equal(text_at(row, "budget"), "not measured");
        assert_contains(run.err, cause);
    }
    const char *unseen = build_path("tests/known_static");
    assert_status(PROFILE("--max-peak-ratio=9", "--", unseen, "plain"), 2);
    assert_status(PROFILE("--max-peak-ratio=9", "--", "env", unseen, "plain"), 2);
    assert_status(PROFILE("--max-rss-ratio=9", "--", unseen, "plain"), 0);
}

/* ---- How a profile ends ---- */

static void a_line_or_a_timeout_ends_a_server(void **state)
{
    (void)state;
    struct execution run = PROFILE("--until", "^listening on port [0-9]+$", "--", known, "server");
    const json_t *row = row_of(run, 0);
    assert_string_equal(run.out, format_text("listening on port 0\ngot signal %d\n", SIGTERM));
    assert_string_equal(text_at(row, "ended_by"), "until");
    assert_near(row, "transient_bytes", 24 * MIB, 64 * 1024); /* less the buffer of stdout */
    assert_near(find_site(row, "keep_weights"), "live_bytes", 40 * MIB, 0);
    assert_true(number_at(row, "rss_anonymous_bytes") > 40 * MIB);

    row = row_of(PROFILE("--timeout=0.2", "--", "sh", "-c", "sleep 999 & sleep 999"), 0);
    assert_string_equal(text_at(row, "ended_by"), "timeout");
    assert_status(PROFILE("--until=ready> ", "--", "sh", "-c", "printf 'ready> ' >&2; sleep 999"),
                  0);

    row = row_of(PROFILE("--until=never", "--timeout=0.1", "--", "sleep", "999"), 1);
    assert_contains(text_at(row, "error_message"), "no line of its output matched");
    row = row_of(PROFILE("--until=never", "--", "true"), 1);
    assert_contains(text_at(row, "error_message"), "no line of its output matched");
}

static void a_failure_is_reported_as_that(void **state)
{
    (void)state;
    struct execution run = PROFILE("--max-peak-ratio=9", "--", known, "crash");
    const json_t *row = row_of(run, 1);
    assert_contains(run.err, "crashed: Segmentation fault");
    assert_string_equal(text_at(row, "gate"), "rejected");
    assert_near(row, "peak_bytes", 40 * MIB, 0);
    assert_string_equal(text_at(row, "budget"), "not measured");
    assert_contains(text_at(row_of(PROFILE("--", known), 1), "error_message"),
                    "exited with status 3");
    assert_contains(PROFILE("--", "sh", "-c", "kill -KILL $$").err, "ended by a signal: Killed");

    const char *earlier = read_file(result, NULL), *script = scratch_text("script", "echo run\n");
    assert_refused(PROFILE("--", "no-such-command"), "'no-such-command': command not found");
    assert_refused(PROFILE("--", script), "Permission denied");
    chmod(script, 0700);
    assert_refused(PROFILE("--", script), "nor a script that starts with #!");
    assert_string_equal(read_file(result, NULL), earlier);

    assert_refused(PROFILE("--"), "a command");
    assert_refused(PROFILE("--until=(", "--", "true"), "--until");
    assert_refused(PROFILE("--name=a/b", "--", "true"), "--name");
    assert_refused(RUN("quantbench", "profile", "--", "true"), "--model");
    run = PROFILE("--benchmark_out=/nonexistent/x.json", "--", "echo", "run");
    assert_refused(run, "/nonexistent/x.json");
    assert_string_equal(run.out, "");
}

static void words_input_and_descriptors_are_the_programs_own(void **state)
{
    (void)state;
    struct execution run =
        PROFILE("--", "printf", "[%s]", "$HOME; *", "--help", "--benchmark_out=x", "");
    assert_status(run, 0);
    assert_string_equal(run.out, "[$HOME; *][--help][--benchmark_out=x][]");
    run = RUN("sh", "-c", "echo typed | \"$0\" profile -m \"$1\" -- cat",
              build_path("bin/quantbench"), model);
    assert_string_equal(run.out, "typed\n");
    run = RUN("OMP_PROC_BIND=true", WORDS("--", "sh", "-c", "echo $OMP_PROC_BIND; nproc"));
    assert_string_equal(run.out, format_text("true\n%s", RUN("nproc").out));
    assert_string_equal(PROFILE("--", known, "redirect").out, "xxxxxxx");
}

static void signals_pass_through(void **state)
{
    (void)state;
    const char *ready = scratch_path("ready");
    pid_t process = start_program((const char *const[]){WORDS("--", known, "server", ready), NULL});
    for (int tries = 0; !file_exists(ready) && tries < 10000; tries++)
        usleep(10000);
    kill(process, SIGUSR1);
    kill(process, SIGTERM);
    struct execution run = finish_program(process);
    assert_contains(run.out, format_text("got signal %d\ngot signal %d\n", SIGUSR1, SIGTERM));
    const json_t *row = row_of(run, 128 + SIGTERM);
    assert_string_equal(text_at(row, "ended_by"), "signal");
    assert_site(row, "keep_weights", 40 * MIB, 40 * MIB);
}

/* ---- The row among others ---- */

static void the_row_is_compared_and_reported_as_a_load(void **state)
{
    (void)state;
    const char *small = scratch_path("small.json"), *loads = scratch_path("loads.json");
    assert_status(
        PROFILE("--name=mine", "--benchmark_context=commit=abc1234", "--", known, "linger"), 0);
    assert_int_equal(rename(result, small), 0);
    assert_status(PROFILE("--name=mine", "--", known, "plain"), 0);
    struct execution run = RUN("quantbench", "compare", result, small);
    assert_status(run, 0);
    assert_lacks(run.out, "Warning");
    run = RUN("quantbench", "compare", small, result);
    assert_status(run, 1);
    assert_contains(run.out, "peak_ratio grew from 1.000 to 4.000");

    assert_status(RUN("quantbench", "report", small, result, "-o", scratch_path("history")), 0);
    const char *history = read_file(scratch_path("history/heap-over-commits.svg"), NULL);
    assert_contains(history, "abc1234");
    assert_contains(history, "mine");

    assert_status(RUN("quantbench", "load", "-m", model, "-t", "1", "-p", "f32",
                      "--backends=native", "--benchmark_dry_run",
                      format_text("--benchmark_out=%s", loads)),
                  0);
    assert_status(RUN("quantbench", "report", loads, result, "-o", scratch_path("page")), 0);
    assert_contains(read_file(scratch_path("page/summary.md"), NULL), "| mine | 4.000 |");
    assert_contains(read_file(scratch_path("page/report.html"), NULL), "stage_file");
    for (size_t i = 0; i < 2; i++) {
        const char *plot =
            read_file(scratch_path(i ? "page/heap-ratio.svg" : "page/heap-over-time.svg"), NULL);
        assert_contains(plot, "mine");
        assert_contains(plot, "f32");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_c_program_is_measured_exactly),
        cmocka_unit_test(a_cpp_program_is_measured_exactly_and_still_throws),
        cmocka_unit_test(threads_have_their_own_figures),
        cmocka_unit_test(the_peak_is_of_the_sum_of_the_processes),
        cmocka_unit_test(memory_under_another_name_counts),
        cmocka_unit_test(peak_rss_is_the_kernels),
        cmocka_unit_test(our_own_memory_is_not_the_programs),
        cmocka_unit_test(budgets_hold_as_for_a_load),
        cmocka_unit_test(no_budget_passes_on_a_heap_that_misses_something),
        cmocka_unit_test(a_line_or_a_timeout_ends_a_server),
        cmocka_unit_test(a_failure_is_reported_as_that),
        cmocka_unit_test(words_input_and_descriptors_are_the_programs_own),
        cmocka_unit_test(signals_pass_through),
        cmocka_unit_test(the_row_is_compared_and_reported_as_a_load),
    };
    return cmocka_run_group_tests(tests, prepare, NULL);
}
