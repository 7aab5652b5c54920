/* The user's commit in the results, and the script that guards memory in their CI. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/models.h"
#include "tests/support/support.h"

static const char *guard, *model, *example, *headers;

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

static struct run guard_loader(const char *history)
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

static void a_failed_command_fails_only_its_own_run(void **unused)
{
    (void)unused;
    assert_status(RUN(GUARD("commands"), "--name=mine", "--", "sh", "-c", "exit 3"), 1);
    assert_status(RUN(GUARD("commands"), "--name=mine", "--", "sh", "-c", "exit 0"), 0);
    assert_status(RUN(GUARD("commands"), "--max-rss-ratio=0.01", "--", "sleep", "0.1"), 1);
    assert_int_equal(count_entries(scratch_path("commands")), 3);

    assert_refused(RUN(GUARD("commands"), "--policies", "f32", "--", "true"), "not both");
    assert_refused(RUN(GUARD("commands"), "--max-rss-ratio=much", "--", "true"), "much");
    assert_int_equal(count_entries(scratch_path("commands")), 3);
    assert_false(file_exists(scratch_path("report/report.html")));
    assert_contains(read_file(scratch_path("job.md"), NULL), "measured nothing");
}

static void the_history_is_bounded_and_its_damage_fails_nothing(void **unused)
{
    (void)unused;
    for (int i = 1; i <= 500; i++)
        scratch_text(format_text("long/%06d-a.json", i), "{");
    scratch_text("long/notes.json", "mine");
    const struct run run = RUN(GUARD("long"), "--commit=a/b", "--", "true");
    assert_status(run, 0);
    assert_contains(run.err, "this run alone");
    assert_true(file_exists(scratch_path("report/report.html")));
    assert_true(file_exists(scratch_path("long/000501-a.json")));
    assert_false(file_exists(scratch_path("long/000001-a.json")));
    assert_int_equal(count_entries(scratch_path("long")), 500 + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_commit_comes_from_the_flag_the_ci_or_the_directory),
        cmocka_unit_test(it_fails_at_the_commit_that_took_more_and_points_at_it),
        cmocka_unit_test(a_failed_command_fails_only_its_own_run),
        cmocka_unit_test(the_history_is_bounded_and_its_damage_fails_nothing),
    };
    return cmocka_run_group_tests(tests, enter_repository, NULL);
}
