/* The GitHub action's steps, with stand-ins for the runner, its cache and the artifact service. */
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/support.h"

#define STEPS ".github/actions/memory/steps"

enum { OUR_REPOSITORY = 7, A_FORK = 8 };

static pid_t service;

/* A job's runner, and what the action's first step found there. */
struct job {
    const char *temporary, *branch, *run, *series;
    int id;
};

static void set(const char *variable, const char *value)
{
    setenv(variable, value, true);
}

static int describe_repository(void **unused)
{
    (void)unused;
    set("QUANTBENCH", build_path("bin/quantbench"));
    set("GITHUB_API_URL", "file:///nonexistent");
    set("GITHUB_REPOSITORY", "owner/project");
    set("GITHUB_STEP_SUMMARY", scratch_path("job.md"));
    set("no_proxy", "127.0.0.1");
    set("QB_DEFAULT_BRANCH", "main");
    set("QB_BUILDS", scratch_path("builds"));
    set("QB_MODEL", "tests/data/ordinary/plain.gguf");
    return 0;
}

static int reset_inputs(void **unused)
{
    (void)unused;
    set("GITHUB_WORKFLOW_REF", "owner/project/.github/workflows/ci.yml@refs/heads/main");
    set("GITHUB_JOB", "memory");
    set("QB_MATRIX", "null");
    set("QB_TOKEN", "reader");
    set("QB_COMMAND", "true");
    return 0;
}

static int stop_service(void **unused)
{
    (void)unused;
    if (service && kill(service, SIGTERM) == 0)
        finish_program(service);
    return 0;
}

static void need_service(void)
{
    if (service)
        return;
    if (RUN("bash", "-c", "hash python3 curl jq unzip").status != 0)
        skip();
    service = start_program(
        (const char *[]){"python3", "tests/support/artifacts.py", scratch_directory("stored"), 0});
    for (int waits = 0; waits < 3000 && !file_exists(scratch_path("stored/address")); waits++)
        usleep(10000);
    set("GITHUB_API_URL", read_file(scratch_path("stored/address"), NULL));
}

static const char *output_of(const char *key)
{
    const char *line = g_strrstr(read_file(getenv("GITHUB_OUTPUT"), NULL), format_text("%s=", key));
    assert_non_null(line);
    line += strlen(key) + 1;
    return format_text("%.*s", (int)strcspn(line, "\n"), line);
}

static struct execution find_places(const struct job *job, const char *name)
{
    set("RUNNER_TEMP", job->temporary);
    set("GITHUB_OUTPUT", format_text("%s/outputs", job->temporary));
    return RUN(format_text("QB_NAME=%s", name), STEPS, "places");
}

/* With a `base`, it is a pull request's. Each job has a commit of its own. */
static struct job begin(const char *name, const char *branch, const char *base)
{
    static int jobs = 10;
    struct job job = {.id = ++jobs, .branch = branch};
    job.temporary = scratch_directory(format_text("runner %d", job.id));
    set("GITHUB_SHA", format_text("%d%038d", job.id, 0));
    set("GITHUB_REF", base ? "refs/pull/1/merge" : format_text("refs/heads/%s", branch));
    set("GITHUB_REF_NAME", base ? "1/merge" : branch);
    set("GITHUB_BASE_REF", base ? base : "");
    assert_status(find_places(&job, name), 0);
    job.run = output_of("run");
    job.series = output_of("series");
    set("QB_NAME", output_of("name"));
    set("QB_RUN", job.run);
    set("QB_FETCHED", output_of("fetched"));
    set("QB_ARTIFACT", format_text("quantbench-%s", job.series));
    return job;
}

/* `cached` is the job whose history the cache restores, or NULL. Returns what fetching printed. */
static const char *measure(const struct job *job, const struct job *cached)
{
    if (cached)
        assert_status(RUN("cp", "-r", format_text("%s/history", cached->run), job->run), 0);
    scratch_text("stored/downloads", "");
    const struct execution fetch = RUN(STEPS, "fetch");
    assert_status(fetch, 0);
    assert_status(RUN(STEPS, "measure"), 0);
    return fetch.out;
}

static void upload(const struct job *job, int repository)
{
    assert_status(RUN("cp", "-r", job->run, scratch_path(format_text("stored/%d", job->id))), 0);
    json_t *artifact = json_pack("{si ss sb s{ss si si}}", "id", job->id, "name",
                                 format_text("quantbench-%s", job->series), "expired", false,
                                 "workflow_run", "head_branch", job->branch, "repository_id",
                                 OUR_REPOSITORY, "head_repository_id", repository);
    json_dump_file(artifact, scratch_path(format_text("stored/%d.json", job->id)), 0);
    json_decref(artifact);
}

/* How many runs of `other` the history of `job` has. */
static size_t runs_of(const struct job *job, const struct job *other)
{
    size_t count = 0;
    g_autoptr(GDir) history = g_dir_open(format_text("%s/history", job->run), 0, NULL);
    for (const char *name; (name = g_dir_read_name(history));)
        if (g_str_has_suffix(name, format_text("-%d0000000000.json", other->id)))
            count++;
    return count;
}

static const char *downloads(void)
{
    return read_file(scratch_path("stored/downloads"), NULL);
}

static void each_use_without_a_name_has_its_own_history(void **unused)
{
    (void)unused;
    const struct job first = begin("", "main", NULL);
    assert_string_equal(getenv("QB_NAME"), "loader");
    assert_status(find_places(&first, ""), 0);
    assert_string_not_equal(output_of("series"), first.series);
    assert_string_not_equal(output_of("run"), first.run);

    set("GITHUB_WORKFLOW_REF", "owner/project/.github/workflows/ci.yml@refs/pull/1/merge");
    assert_string_equal(begin("", "topic", "main").series, first.series);
    const char *const others[][2] = {
        {"GITHUB_WORKFLOW_REF", "owner/project/.github/workflows/nightly.yml@refs/heads/main"},
        {"GITHUB_JOB", "server"},
        {"QB_MATRIX", "{\"os\": \"arm\"}"}};
    for (size_t i = 0; i < QB_COUNT(others); i++) {
        reset_inputs(NULL);
        set(others[i][0], others[i][1]);
        assert_string_not_equal(begin("", "main", NULL).series, first.series);
    }

    const struct job named = begin("mine", "main", NULL);
    assert_string_equal(named.series, "mine");
    assert_contains(find_places(&named, "mine").out, "already used");
    assert_status(find_places(&named, "../mine"), 2);
}

static void overlapping_runs_and_an_expired_cache_lose_nothing(void **unused)
{
    (void)unused;
    need_service();
    struct job jobs[5];
    const struct job *cached[] = {NULL, &jobs[0], &jobs[0], &jobs[2], NULL};
    for (size_t i = 0; i < QB_COUNT(jobs); i++) {
        jobs[i] = begin("overlap", "main", NULL);
        measure(&jobs[i], cached[i]);
        if (i == 2) /* it ran meanwhile */
            upload(&jobs[1], OUR_REPOSITORY);
        if (i != 1)
            upload(&jobs[i], OUR_REPOSITORY);
    }
    assert_int_equal(runs_of(&jobs[2], &jobs[1]), 0);
    for (size_t i = 0; i < QB_COUNT(jobs); i++)
        assert_int_equal(runs_of(&jobs[4], &jobs[i]), 1);
    assert_string_equal(downloads(), format_text("%d ", jobs[3].id));
}

static void only_the_branchs_own_artifacts_are_believed(void **unused)
{
    (void)unused;
    need_service();
    const struct {
        const char *branch, *base;
        int repository;
    } origins[] = {{"main", NULL, OUR_REPOSITORY},
                   {"main", NULL, A_FORK},
                   {"main", "release", OUR_REPOSITORY},
                   {"topic", NULL, OUR_REPOSITORY}};
    struct job jobs[QB_COUNT(origins)];
    for (size_t i = 0; i < QB_COUNT(jobs); i++) {
        jobs[i] = begin("origins", origins[i].branch, origins[i].base);
        measure(&jobs[i], NULL);
        upload(&jobs[i], origins[i].repository);
    }
    assert_int_equal(runs_of(&jobs[3], &jobs[0]), 1); /* a new branch starts from the default one */
    const struct job request = begin("origins", "topic", "main");
    measure(&request, NULL);
    for (size_t i = 0; i < QB_COUNT(jobs); i++)
        assert_int_equal(runs_of(&request, &jobs[i]), i == 0);
}

static void artifacts_that_cannot_be_read_fail_no_job(void **unused)
{
    (void)unused;
    need_service();
    set("QB_TOKEN", "stranger");
    const struct job first = begin("unread", "main", NULL);
    assert_contains(measure(&first, NULL), "actions: read");
    upload(&first, OUR_REPOSITORY);
    assert_status(RUN("rm", "-r", scratch_path(format_text("stored/%d", first.id))), 0);

    set("QB_TOKEN", "reader");
    const struct job second = begin("unread", "main", NULL);
    assert_contains(measure(&second, &first), "could not be read");
    assert_int_equal(runs_of(&second, &first), 1);
}

/* An input that action.yml does not hand on, or that the script does not read, would be a budget
 * that nothing checks. */
static void every_budget_reaches_quantbench(void **unused)
{
    (void)unused;
    const char *action = read_file(".github/actions/memory/action.yml", NULL);
    const char *const inputs[][2] = {{"max-peak", "QB_MAX_PEAK"},
                                     {"max-peak-ratio", "QB_MAX_PEAK_RATIO"},
                                     {"max-rss", "QB_MAX_RSS"},
                                     {"max-rss-ratio", "QB_MAX_RSS_RATIO"},
                                     {"max-transient-bytes", "QB_MAX_TRANSIENT_BYTES"},
                                     {"max-heap-growth", "QB_MAX_HEAP_GROWTH"}};
    scratch_directory("nothing");
    begin("budgets", "main", NULL);
    set("QB_FETCHED", scratch_path("nothing"));
    for (size_t i = 0; i < QB_COUNT(inputs); i++) {
        assert_contains(action, format_text("\n  %s:\n", inputs[i][0]));
        assert_contains(action, format_text("%s: ${{ inputs.%s }}\n", inputs[i][1], inputs[i][0]));
        assert_refused(RUN(format_text("%s=$(much)", inputs[i][1]), STEPS, "measure"),
                       format_text("--%s: '$(much)'", inputs[i][0]));
    }
}

/* The main branch has moved on since the pull request left it. */
static void a_pull_request_is_held_against_the_merges_first_parent(void **unused)
{
    (void)unused;
    const char *step = strstr(read_file(".github/workflows/ci.yml", NULL), "id: base\n");
    step = strstr(step, "run: ") + strlen("run: ");
    const char *script = format_text(
        "cd \"$1\"; git init -qb main; git config user.name a; git config user.email a@b\n"
        "commit() { git commit -q --allow-empty -m $1; }\n"
        "commit start; git checkout -qb request; commit change; git checkout -q main; commit "
        "later\n"
        "git merge -q --no-ff -m merge request\n"
        "%.*s >&2; git -C build/base log -1 --format=%%s",
        (int)strcspn(step, "\n"), step);
    const struct execution run =
        RUN("GIT_CONFIG_GLOBAL=/dev/null", "sh", "-ec", script, "sh", scratch_directory("project"));
    assert_string_equal(run.out, "later\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_use_without_a_name_has_its_own_history, reset_inputs),
        cmocka_unit_test_setup(overlapping_runs_and_an_expired_cache_lose_nothing, reset_inputs),
        cmocka_unit_test_setup(only_the_branchs_own_artifacts_are_believed, reset_inputs),
        cmocka_unit_test_setup(artifacts_that_cannot_be_read_fail_no_job, reset_inputs),
        cmocka_unit_test_setup(every_budget_reaches_quantbench, reset_inputs),
        cmocka_unit_test(a_pull_request_is_held_against_the_merges_first_parent),
    };
    return cmocka_run_group_tests(tests, describe_repository, stop_service);
}
