/* The user's commit in the results, and the script that guards memory in their CI. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/models.h"
#include "tests/support/support.h"

static const char *guard, *model, *example, *headers, *released;

/* The tests run in a repository of their own, whichever CI runs them. */
static int enter_repository(void **unused)
{
    (void)unused;
    const char *const foreign[] = {"GITHUB_SHA",          "CI_COMMIT_SHA", "GIT_COMMIT",
                                   "BUILDKITE_COMMIT",    "CIRCLE_SHA1",   "GIT_DIR",
                                   "BUILD_SOURCEVERSION", "GIT_INDEX_FILE"};
    for (size_t i = 0; i < QB_COUNT(foreign); i++)
        unsetenv(foreign[i]);
    setenv("GIT_CONFIG_GLOBAL", scratch_text("config", "[user]\nname=a\nemail=a@example.com\n"), 1);
    setenv("GIT_CEILING_DIRECTORIES", scratch_path(""), 1);
    setenv("GITHUB_STEP_SUMMARY", scratch_path("job.md"), 1);
    setenv("QUANTBENCH", build_path("bin/quantbench"), 1);
    guard = keep_until_exit(realpath(".github/actions/memory/guard", NULL), free);
    headers = keep_until_exit(realpath("bench/abi", NULL), free);
    released = keep_until_exit(realpath("tests/data/stored/dc02cb4-history", NULL), free);
    example = read_file("docs/examples/loader.c", NULL);
    model = write_test_model("it's a.gguf", &(struct test_tensor){QB_F16, 1024, 512, 1}, 1);
    return chdir(scratch_directory("my project")) || RUN("git", "init", "-q").status;
}

/* Returns the first twelve digits of its hash. */
static const char *commit(const char *subject)
{
    assert_status(RUN("git", "add", "."), 0);
    assert_status(RUN("git", "commit", "-q", "--allow-empty", "-m", subject), 0);
    return format_text("%.12s", RUN("git", "rev-parse", "HEAD").out);
}

static const json_t *context_with(const char *variable, const char *flag)
{
    const char *out = scratch_path("context.json");
    assert_status(RUN(variable, "quantbench", "profile", "-m", model, "--benchmark_out", out, flag,
                      "--", "true"),
                  0);
    return json_object_get(read_json(out), "context");
}

static void the_commit_comes_from_the_flag_the_ci_or_the_directory(void **unused)
{
    (void)unused;
    const char *none = "--name=a", *ci = "CI_COMMIT_SHA=0123456789abcdef0123456789abcdef01234567";
    assert_null(json_object_get(context_with("A=", none), "project_commit"));

    scratch_text("my project/notes", "one");
    const char *head = commit("Say \"why\" <b>");
    const json_t *context = context_with("BUILDKITE_COMMIT=HEAD", none);
    assert_string_equal(text_at(context, "project_commit"), head);
    assert_null(json_object_get(context, "project_commit_subject"));
    assert_string_equal(text_at(context_with("A=", "--commit="), "project_commit_subject"),
                        "Say \"why\" <b>");
    assert_string_equal(text_at(context, "commit"), text_at(context, "quantbench_commit"));
    assert_null(json_object_get(context, "project_modified"));
    scratch_text("my project/notes", "two");
    assert_string_equal(text_at(context_with("A=", none), "project_modified"), "true");

    context = context_with(ci, none);
    assert_string_equal(text_at(context, "project_commit"), "0123456789ab");
    assert_null(json_object_get(context, "project_commit_subject"));
    assert_string_equal(text_at(context_with(ci, "--commit=HEAD"), "project_commit"), head);
    assert_string_equal(text_at(context_with(ci, "--commit=it's $(b)"), "project_commit"),
                        "it's $(b)");
    context = context_with(ci, "--benchmark_context=commit=v2");
    assert_string_equal(text_at(context, "project_commit"), "v2");
    assert_string_equal(text_at(context, "commit"), "v2");

    const char *subject = "";
    for (int i = 0; i < 300; i++)
        subject = format_text("%s\u00E9", subject);
    commit(subject);
    assert_string_equal(text_at(context_with("A=", "--commit="), "project_commit_subject"),
                        format_text("%.510s", subject));
}

/* The example loader, asking for this share of each tensor's size. */
static void build_loader(int percent)
{
    const char *call = "malloc(tensor->bytes ? tensor->bytes : 1)", *at = strstr(example, call);
    assert_non_null(at);
    const char *source =
        scratch_text("my project/loader.c",
                     format_text("%.*smalloc(tensor->bytes * %d / 100)%s", (int)(at - example),
                                 example, percent, at + strlen(call)));
    assert_status(
        RUN("cc", "-shared", "-fPIC", "-I", headers, source, "-o", scratch_path("loader.so")), 0);
}

#define GUARD(history) \
    guard, "--history", scratch_path(history), "--output", scratch_path("report"), "-m", model

static struct execution guard_loader(const char *history)
{
    return RUN(GUARD(history), "--policies=packed", "--threads=1", "--backends",
               scratch_path("loader.so"), "--max-peak-ratio=0.55");
}

static void it_fails_at_the_commit_that_took_more_and_points_at_it(void **unused)
{
    (void)unused;
    enum { COMMITS = 12, GREEDY = 7, MENDED = 10, FIRST_SCREEN = 300 };
    if (!HEAP_IS_PROFILED)
        skip();
    const char *culprit = NULL;
    for (int i = 0; i < COMMITS; i++) {
        const bool is_greedy = i >= GREEDY && i < MENDED;
        if (i == 0 || i == GREEDY || i == MENDED)
            build_loader(is_greedy ? 150 : 100);
        const char *hash = commit(format_text("Change %d", i));
        culprit = i == GREEDY ? format_text("At %.7s", hash) : culprit;
        unlink(scratch_path("job.md"));
        assert_status(guard_loader("history"), is_greedy);
        assert_true(file_exists(scratch_path(format_text("history/%06d-%s.json", i + 1, hash))));
    }
    assert_contains(format_text("%.*s", FIRST_SCREEN, read_file(scratch_path("job.md"), NULL)),
                    culprit);
    assert_contains(read_file(scratch_path("report/report.html"), NULL), culprit);
}

/* A command whose heap peaks a little above this size. */
#define HOLD(size) \
    "--name=mine", "--", "dd", "if=/dev/zero", "of=/dev/null", "count=1", ("bs=" size)

static const char *summary(void)
{
    return read_file(scratch_path("report/summary.md"), NULL);
}

static void a_failed_command_fails_only_its_own_run_and_has_no_figure(void **unused)
{
    (void)unused;
    assert_status(RUN(GUARD("commands"), "--commit=a", "--", "sh", "-c", "exit 3"), 1);
    assert_status(RUN(GUARD("commands"), "--commit=b", "--", "sh", "-c", "exit 0"), 0);
    assert_status(RUN(GUARD("commands"), "--commit=c", "--", "sh", "-c", "exit 3"), 1);
    assert_int_equal(count_entries(scratch_path("commands")), 3);
    assert_lacks(summary(), "within 2%");
    assert_contains(summary(), "sh has no figure");
}

static void a_refused_run_changes_nothing(void **unused)
{
    (void)unused;
    assert_status(RUN(GUARD("refusals"), "--", "true"), 0);
    const char *before = summary();
    const size_t outputs = count_entries(scratch_path("report"));
    assert_refused(RUN(GUARD("refusals"), "--policies", "f32", "--", "true"), "not both");
    assert_refused(RUN(GUARD("refusals"), "--max-rss-ratio=much", "--", "true"), "much");
    assert_refused(RUN(GUARD("refusals"), "--", "./missing"), "missing");
    assert_refused(RUN(GUARD("refusals"), "--benchmark_out=a.json", "--", "true"), "result.json");
    assert_int_equal(count_entries(scratch_path("refusals")), 1);
    assert_int_equal(count_entries(scratch_path("report")), outputs);
    assert_string_equal(summary(), before);
    assert_contains(read_file(scratch_path("job.md"), NULL), "measured nothing");

    const char *const names[] = {"summary.md", "result.json", "report.html"};
    for (size_t i = 0; i < QB_COUNT(names); i++) {
        const char *mine = scratch_text(format_text("mine %zu/%s", i, names[i]), "mine");
        assert_refused(RUN(guard, "-m", model, "--history", scratch_path("refusals"), "--output",
                           scratch_path(format_text("mine %zu", i)), "--", "touch", "ran"),
                       names[i]);
        assert_string_equal(read_file(mine, NULL), "mine");
        assert_false(file_exists("ran"));
    }
}

static const char *stored_run(const char *history, const char *commit)
{
    glob_t found;
    assert_int_equal(glob(scratch_path(format_text("%s/*-%s.json", history, commit)), 0, 0, &found),
                     0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = format_text("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void guards_that_run_at_once_each_keep_their_own_run(void **unused)
{
    (void)unused;
    pid_t guards[6];
    for (size_t i = 0; i < QB_COUNT(guards); i++)
        guards[i] = start_program(
            (const char *[]){GUARD("shared"), format_text("--commit=c%zu", i), "--", "true", NULL});
    for (size_t i = 0; i < QB_COUNT(guards); i++)
        assert_status(finish_program(guards[i]), 0);
    assert_int_equal(count_entries(scratch_path("shared")), QB_COUNT(guards));
    for (size_t i = 0; i < QB_COUNT(guards); i++) {
        const char *name = format_text("c%zu", i);
        const json_t *context = json_object_get(read_json(stored_run("shared", name)), "context");
        assert_string_equal(text_at(context, "project_commit"), name);
    }
    assert_contains(summary(), "over 6 commits");
}

static void a_damaged_file_is_set_aside_and_the_trend_stays(void **unused)
{
    (void)unused;
    assert_status(RUN(GUARD("damaged"), "--commit=a", "--", "true"), 0);
    assert_status(RUN(GUARD("damaged"), "--commit=b", "--", "true"), 0);
    assert_int_equal(truncate(stored_run("damaged", "b"), 100), 0);
    assert_status(RUN(GUARD("damaged"), "--commit=c", "--", "true"), 0);
    assert_contains(summary(), "over 2 commits");
    assert_contains(summary(), "000002-b.json");
    assert_contains(summary(), "set aside");
    assert_int_equal(strlen(read_file(scratch_path("damaged/000002-b.json.damaged"), NULL)), 100);
    assert_status(RUN(GUARD("damaged"), "--commit=d", "--", "true"), 0);
    assert_lacks(summary(), "set aside");
}

static void the_history_is_bounded_and_other_files_stay(void **unused)
{
    (void)unused;
    const char *run = read_file(format_text("%s/000002-e9049ab7dc10.json", released), NULL);
    run = format_text("%s", run);
    strstr((char *)run, "\"date\": \"20")[strlen("\"date\": \"20")] = '0'; /* long ago */
    for (int i = 1; i <= 500; i++)
        scratch_text(format_text("long/%06d-a.json", i), run);
    scratch_text("long/notes.json", "mine");
    assert_status(RUN(GUARD("long"), "--commit=a/b", "--", "true"), 0);
    assert_true(file_exists(scratch_path("long/000501-a.json")));
    assert_false(file_exists(scratch_path("long/000001-a.json")));
    assert_int_equal(count_entries(scratch_path("long")), 500 + 1);
}

static void a_history_of_the_first_release_opens_whole(void **unused)
{
    (void)unused;
    assert_status(RUN("cp", "-r", released, scratch_path("old")), 0);
    const struct execution run =
        RUN(guard, "--history", scratch_path("old"), "--output", scratch_path("report"), "-m",
            format_text("%s/../../ordinary/plain.gguf", released), "--commit=new", "--name=server",
            "--max-heap-growth=5%", "--", "true");
    assert_status(run, 0);
    assert_string_equal(RUN("diff", released, scratch_path("old")).out,
                        format_text("Only in %s: 000006-new.json\n", scratch_path("old")));
    const char *const facts[] = {"over 6 commits", "Load the blocks", "from 8.0 MiB to 64.0 MiB",
                                 "over budget",    "FAILED",          "timed out"};
    for (size_t i = 0; i < QB_COUNT(facts); i++)
        assert_contains(summary(), facts[i]);
    /* Not the three runs after it: they broke a budget, failed, and timed out. */
    const json_t *row = find_row(read_json(scratch_path("report/result.json")), "server");
    assert_string_equal(text_at(row, "last_good_commit"), "e9049ab7dc10");
}

static void a_history_can_be_reported_without_a_new_run(void **unused)
{
    (void)unused;
    const struct execution run = RUN("quantbench", "report", released, "-o", scratch_path("again"));
    assert_status(run, 1); /* one of its runs failed */
    assert_contains(read_file(scratch_path("again/summary.md"), NULL), "from 8.0 MiB to 64.0 MiB");
}

static void growth_is_held_against_the_last_good_run(void **unused)
{
    (void)unused;
#define GROW(commit, limit) GUARD("growth"), ("--commit=" commit), ("--max-heap-growth=" limit)
    const struct execution first = RUN(GROW("a", "10%"), HOLD("20M"));
    assert_status(first, 2);
    assert_contains(first.err, "no good run");
    assert_status(RUN(GROW("b", "10%"), HOLD("21M")), 0);
    assert_status(RUN(GROW("c", "10%"), HOLD("30M")), 1);
    assert_status(RUN(GROW("d", "0.1"), HOLD("30M")), 1); /* c was not good */
    assert_contains(summary(), "30.0 MiB, over the limit of 23.1 MiB");
    assert_contains(summary(), "above b");
    assert_contains(read_file(scratch_path("report/heap-over-commits.svg"), NULL), "budget");
    assert_contains(read_file(scratch_path("report/heap-ratio.svg"), NULL), "budget");
    assert_status(RUN(GROW("e", "50%"), HOLD("30M")), 0); /* which accepts it */
    assert_status(RUN(GROW("f", "10%"), HOLD("30M")), 0);

    const char *other = write_test_model("other.gguf", &(struct test_tensor){QB_F16, 64, 8, 1}, 1);
    assert_status(RUN(guard, "--history", scratch_path("growth"), "--output",
                      scratch_path("report"), "-m", other, "--max-heap-growth=1", HOLD("1M")),
                  2);
#undef GROW
}

static void a_run_that_timed_out_is_no_point_of_the_trend(void **unused)
{
    (void)unused;
    assert_status(RUN(GUARD("hung"), "--commit=a", HOLD("8M")), 0);
    assert_status(RUN(GUARD("hung"), "--commit=b", "--timeout=0.1", "--max-peak-ratio=9",
                      "--name=mine", "--", "sleep", "9"),
                  2);
    assert_contains(summary(), "timed out");
    assert_lacks(summary(), "is met");
    assert_status(RUN(GUARD("hung"), "--commit=c", "--max-heap-growth=5%", HOLD("8M")), 0);
    if (HEAP_IS_PROFILED) /* a sanitizer's own RSS, which a child inherits, hides a small peak */
        assert_contains(summary(), "at no commit did memory rise");
}

static void a_signal_ends_all_that_it_started(void **unused)
{
    (void)unused;
    const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < QB_COUNT(signals); i++) {
        unlink("started");
        const pid_t process = start_program(
            (const char *[]){GUARD("stopped"), "--", "sh", "-c",
                             "echo $$ >starting; mv starting started; exec sleep 60", NULL});
        for (int waits = 0; waits < 3000 && !file_exists("started"); waits++)
            usleep(10000);
        const pid_t server = (pid_t)strtol(read_file("started", NULL), NULL, 10);
        kill(process, signals[i]);
        assert_status(finish_program(process), 128 + signals[i]);
        assert_int_equal(kill(server, 0), -1);
        assert_int_equal(count_entries(scratch_path("stopped")), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_commit_comes_from_the_flag_the_ci_or_the_directory),
        cmocka_unit_test(it_fails_at_the_commit_that_took_more_and_points_at_it),
        cmocka_unit_test(a_failed_command_fails_only_its_own_run_and_has_no_figure),
        cmocka_unit_test(a_refused_run_changes_nothing),
        cmocka_unit_test(guards_that_run_at_once_each_keep_their_own_run),
        cmocka_unit_test(a_damaged_file_is_set_aside_and_the_trend_stays),
        cmocka_unit_test(the_history_is_bounded_and_other_files_stay),
        cmocka_unit_test(a_history_of_the_first_release_opens_whole),
        cmocka_unit_test(a_history_can_be_reported_without_a_new_run),
        cmocka_unit_test(growth_is_held_against_the_last_good_run),
        cmocka_unit_test(a_run_that_timed_out_is_no_point_of_the_trend),
        cmocka_unit_test(a_signal_ends_all_that_it_started),
    };
    return cmocka_run_group_tests(tests, enter_repository, NULL);
}
