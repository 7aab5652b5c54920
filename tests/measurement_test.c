/* What is known about the conditions of a timing, and what a run does about them. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/cli/flags.h"
#include "profiles/contention.h"
#include "profiles/roofline.h"
#include "tests/support/support.h"

#define RESULT scratch_path("gemm.json")
#define GEMM                                                                                      \
    "quantbench-gemm", UNLESS_GIVEN("--backends=native"), UNLESS_GIVEN("--types=f32"),            \
        UNLESS_GIVEN("--shapes=256x256"), UNLESS_GIVEN("--tokens=64"), "--benchmark_min_time=1x", \
        "--benchmark_out", RESULT
#define ONCE "--benchmark_repetitions=1"

static const char *unruly(void)
{
    return format_text("--backends=%s", build_path("tests/unruly_backend.so"));
}

static pid_t keep_first_cpu_busy(void)
{
    const pid_t process = fork();
    struct qb_topology topology;
    struct qb_error error;
    if (process == 0 && qb_topology_open(&topology, &error) && qb_topology_pin(&topology, 0))
        for (prctl(PR_SET_PDEATHSIG, SIGKILL);;)
            continue;
    return process;
}

static void a_busy_neighbour_is_seen_and_said(void **unused)
{
    (void)unused;
    const pid_t neighbour = keep_first_cpu_busy();
    const struct execution run = RUN(GEMM, ONCE, "--threads=1", "--benchmark_min_time=0.1s");
    assert_true(neighbour > 0 && kill(neighbour, SIGKILL) == 0);
    waitpid(neighbour, NULL, 0);
    assert_status(run, 0);
    const json_t *row = find_row(read_json(RESULT), "gemm/");
    assert_true(json_is_true(json_object_get(row, "disturbed")));
    assert_true(number_at(row, "run_queue_share") > 0.05);
    assert_true(number_at(row, "involuntary_switches") > 0);
    assert_contains(run.out, "No: 1 of 1 timed cases");
}

static void each_kind_of_loss_counts(void **unused)
{
    (void)unused;
    assert_false(qb_is_disturbed(&(struct qb_contention){1, 0.02, 0.01, 0.01, 50, 1}));
    assert_true(qb_is_disturbed(&(struct qb_contention){1, .waiting = 0.06}));
    assert_true(qb_is_disturbed(&(struct qb_contention){1, .stolen = 0.06}));
    assert_true(qb_is_disturbed(&(struct qb_contention){1, .throttled = 0.06}));
}

/* As if four threads had run for ten seconds, and the kernel had counted so much throttling. */
static double throttled_share(double kernels_seconds)
{
    static struct qb_contention_watch watch;
    struct qb_contention total = {0};
    qb_contention_begin(&watch);
    watch.wall -= 10;
    watch.cpu -= 40;
    watch.throttled -= kernels_seconds;
    qb_contention_end(&watch, &total);
    return total.throttled / total.seconds;
}

static void throttling_is_a_share_of_the_threads_time(void **unused)
{
    (void)unused;
    assert_float_equal(throttled_share(20), 0.5, 0.1);
    assert_true(throttled_share(1000) == 1);
}

static void openmp_variables_change_nothing(void **unused)
{
    (void)unused;
    const char *const variables[] = {"OMP_PROC_BIND=true", "OMP_PLACES=cores", "OMP_THREAD_LIMIT=1",
                                     "OMP_DYNAMIC=true", "GOMP_CPU_AFFINITY=0"};
    const char *cases = RUN(GEMM, "--benchmark_list_tests").out;
    for (size_t i = 0; i < QB_COUNT(variables); i++) {
        assert_string_equal(RUN(variables[i], GEMM, "--benchmark_list_tests").out, cases);
        assert_status(RUN(variables[i], GEMM, ONCE, "--threads=2"), 0);
        assert_true(number_at(find_row(read_json(RESULT), "threads:2"), "active_threads") == 2);
    }
}

static void threads_that_did_not_run_are_not_claimed(void **unused)
{
    (void)unused;
    assert_status(RUN(GEMM, ONCE, unruly(), "--threads=2"), 0);
    assert_contains(text_at(find_row(read_json(RESULT), "threads:2"), "label"),
                    "only 1 of its 2 threads ran");
    assert_status(RUN("taskset", "-c", format_text("%d", sched_getcpu()),
                      build_path("bin/quantbench"), "gemm", "--types=f32", "--shapes=8x8",
                      "--tokens=2", unruly(), "--threads=2", ONCE, "--benchmark_out", RESULT),
                  0);
    assert_true(json_is_true(json_object_get(find_row(read_json(RESULT), "gemm/"), "disturbed")));
}

static double rounds(void)
{
    return number_at(find_row(read_json(RESULT), "gemm/"), "repetitions");
}

static void precision_adds_rounds_unless_their_number_is_given(void **unused)
{
    (void)unused;
    assert_status(RUN(GEMM, "--threads=1"), 0);
    const double planned = rounds();
    assert_status(RUN(GEMM, "--threads=1", "--precision=0.1%", "--shapes=8x8", "--tokens=2"), 0);
    assert_true(rounds() > planned);
    assert_status(RUN(GEMM, "--threads=1", "--precision=0.1%", "--benchmark_repetitions=2"), 0);
    assert_true(rounds() == 2);
}

static void max_time_ends_a_run_that_still_answers(void **unused)
{
    (void)unused;
    struct execution run = {.status = 2};
    for (int seconds = 2; seconds < 100 && run.status == 2; seconds *= 2) /* until one round fits */
        run = RUN(GEMM, "--threads=1", "--shapes=8x8", "--tokens=2", "--benchmark_min_time=0.01s",
                  "--benchmark_repetitions=100000", format_text("--max-time=%ds", seconds));
    assert_status(run, 0);
    assert_contains(run.err, "--max-time cut the run short");
    assert_contains(run.out, "1 passed");
    assert_contains(run.progress, "% after 0:0");
    assert_true(rounds() < 100000);
    assert_string_equal(text_at(json_object_get(read_json(RESULT), "context"), "out_of_time"),
                        "true");
}

static void progress_shows_and_max_time_holds_while_one_call_goes_on(void **unused)
{
    (void)unused;
    const struct execution run =
        RUN("UNRULY=hang", GEMM, unruly(), "--threads=2", "--max-time=1.5s");
    assert_status(run, 2);
    assert_contains(run.err, "the time limit came first");
    assert_contains(run.progress, "  0% after 0:0");
}

static void the_console_opens_with_one_line(void **unused)
{
    (void)unused;
    const struct execution run = RUN(GEMM, ONCE, "--threads=1");
    assert_contains(run.err, "quantbench " QB_VERSION " on ");
    assert_lacks(run.err, "kernel_release");
    assert_non_null(
        json_object_get(json_object_get(read_json(RESULT), "context"), "kernel_release"));
}

static void times_and_fractions_are_read_as_people_type_them(void **unused)
{
    (void)unused;
    assert_true(cli_duration("", "90") == 90 && cli_duration("", "1.5 Min") == 90);
    assert_true(cli_duration("", "1h30m") == 5400 && cli_duration("", "250ms") == 0.25);
    assert_true(cli_fraction("", "25%", 0, 1) == 0.25 && cli_fraction("", "0.25", 0, 1) == 0.25);
    assert_refused(RUN(GEMM, "--max-time=5 days"), "--max-time: '5 days' is not a time");
    assert_refused(RUN(GEMM, "--max-time=-1"), "is not a time");
    assert_refused(RUN(GEMM, "--precision=3"), "such as 0.03 or 3%");
}

static void the_cold_ring_is_as_large_as_fits(void **unused)
{
    (void)unused;
    const struct qb_topology boastful = {.cache_bytes = 480 << 20};
    assert_int_equal(qb_uncached_bytes(&boastful, SIZE_MAX), (size_t)1920 << 20);
    assert_int_equal(qb_uncached_bytes(&boastful, 300 << 20), 300 << 20);
}

static void a_hangup_or_a_closed_pipe_saves_the_finished_rows(void **unused)
{
    (void)unused;
    assert_status(RUN("UNRULY=hang up", GEMM, ONCE, unruly(), "--threads=2", "--tokens=2,3"),
                  128 + SIGHUP);
    assert_int_equal(count_rows(read_json(RESULT), "/M:2/"), 1);
    assert_int_equal(count_rows(read_json(RESULT), "/M:3/"), 0);

    assert_int_equal(unlink(RESULT), 0);
    RUN("sh", "-c", "PATH=$0:$PATH; \"$@\" | true", build_path("bin"), GEMM, ONCE, "--threads=1",
        "--tokens=2,3");
    assert_int_equal(count_rows(read_json(RESULT), "/M:2/"), 1);
    assert_string_equal(text_at(json_object_get(read_json(RESULT), "context"), "interrupted"),
                        "true");
}

static void a_hangup_that_reaches_only_a_worker_is_no_crash(void **unused)
{
    (void)unused;
    assert_status(RUN("UNRULY=stray hangup", GEMM, ONCE, unruly(), "--threads=2", "--tokens=2,3"),
                  0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_neighbour_is_seen_and_said),
        cmocka_unit_test(each_kind_of_loss_counts),
        cmocka_unit_test(throttling_is_a_share_of_the_threads_time),
        cmocka_unit_test(openmp_variables_change_nothing),
        cmocka_unit_test(threads_that_did_not_run_are_not_claimed),
        cmocka_unit_test(precision_adds_rounds_unless_their_number_is_given),
        cmocka_unit_test(max_time_ends_a_run_that_still_answers),
        cmocka_unit_test(progress_shows_and_max_time_holds_while_one_call_goes_on),
        cmocka_unit_test(the_console_opens_with_one_line),
        cmocka_unit_test(times_and_fractions_are_read_as_people_type_them),
        cmocka_unit_test(the_cold_ring_is_as_large_as_fits),
        cmocka_unit_test(a_hangup_or_a_closed_pipe_saves_the_finished_rows),
        cmocka_unit_test(a_hangup_that_reaches_only_a_worker_is_no_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
