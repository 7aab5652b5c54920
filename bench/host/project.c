#include "bench/host/project.h"

#include <stdlib.h>
#include <string.h>

#include "bench/base/text.h"
#include "bench/results/result.h"

enum { SHORT_DIGITS = 12, SHA1_DIGITS = 40, SUBJECT_COLUMNS = 255 };

static bool is_whole_hash(const char *text)
{
    return text && strlen(text) >= SHA1_DIGITS && !text[strspn(text, "0123456789abcdef")];
}

/* Of GitHub, GitLab, Jenkins, Buildkite, CircleCI and Azure Pipelines; or NULL. */
static const char *commit_of_ci(void)
{
    static const char *const variables[] = {"GITHUB_SHA",  "CI_COMMIT_SHA",
                                            "GIT_COMMIT",  "BUILDKITE_COMMIT",
                                            "CIRCLE_SHA1", "BUILD_SOURCEVERSION"};
    for (size_t i = 0; i < QB_COUNT(variables); i++)
        if (is_whole_hash(getenv(variables[i])))
            return getenv(variables[i]);
    return NULL;
}

/* What git prints, to free. Without git or a repository it is empty. */
static char *ask_git(const char *question, const char *commit)
{
    g_autofree char *quoted = g_shell_quote(commit);
    g_autofree char *line = g_strdup_printf("git %s --end-of-options %s --", question, quoted);
    g_autofree char *complaint = NULL;
    char *answer = NULL;
    g_spawn_command_line_sync(line, &answer, &complaint, NULL, NULL);
    return answer ? answer : g_strdup("");
}

void project_describe(struct lb_suite *suite, const char *given)
{
    enum { HASH, DATE, SUBJECT, FACTS };
    const char *named = given && *given ? given : commit_of_ci();
    g_autofree char *log =
        ask_git("log -1 --no-show-signature --format=%H%n%cI%n%s", named ? named : "HEAD");
    g_auto(GStrv) facts = g_strsplit(log, "\n", FACTS + 1);
    const bool is_known = g_strv_length(facts) > FACTS && is_whole_hash(facts[HASH]);
    if (!named && !is_known)
        return;
    /* "HEAD" means another commit each time, so the hash takes a name's place. */
    const char *commit = is_known ? facts[HASH] : named;
    g_autofree char *brief = g_strndup(commit, SHORT_DIGITS);
    lb_set_context(suite, CONTEXT_KEY(project_commit), is_whole_hash(commit) ? brief : commit);
    if (!is_known)
        return;
    lb_set_context(suite, CONTEXT_KEY(project_commit_date), facts[DATE]);
    facts[SUBJECT][text_span(facts[SUBJECT], SUBJECT_COLUMNS)] = '\0';
    if (given || named)
        lb_set_context(suite, CONTEXT_KEY(project_commit_subject), facts[SUBJECT]);
    g_autofree char *changed = ask_git("--no-optional-locks diff --name-only", facts[HASH]);
    if (*changed)
        lb_set_context(suite, CONTEXT_KEY(project_modified), "true");
}
