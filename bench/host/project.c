#include "bench/host/project.h"

#include <stdlib.h>
#include <string.h>

#include "bench/base/text.h"

enum { SHORT_DIGITS = 12, SHA1_DIGITS = 40, LINE_BYTES = 256 };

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

/* The first `count` lines that git prints. Without git or a repository, they are empty. */
static void ask_git(const char *question, const char *commit, char (*lines)[LINE_BYTES],
                    size_t count)
{
    char *command = NULL;
    text_append(&command, "exec </dev/null 2>/dev/null; git %s --end-of-options", question);
    text_append_word(&command, commit);
    text_append(&command, " --");
    FILE *answer = popen(command, "re");
    for (size_t i = 0; i < count; i++) {
        if (!answer || !fgets(lines[i], LINE_BYTES, answer))
            lines[i][0] = '\0';
        lines[i][strcspn(lines[i], "\n")] = '\0';
    }
    if (answer)
        pclose(answer);
    free(command);
}

void project_describe(struct lb_suite *suite, const char *given)
{
    enum { HASH, DATE, SUBJECT, FACTS };
    char facts[FACTS][LINE_BYTES], changed[1][LINE_BYTES];
    const char *named = given && *given ? given : commit_of_ci();
    ask_git("log -1 --no-show-signature --format=%H%n%cI%n%s", named ? named : "HEAD", facts,
            FACTS);
    const bool is_known = is_whole_hash(facts[HASH]);
    if (!named && !is_known)
        return;
    /* "HEAD" means another commit each time, so the hash takes a name's place. */
    const char *commit = is_known ? facts[HASH] : named;
    char brief[SHORT_DIGITS + 1];
    snprintf(brief, sizeof brief, "%.*s", SHORT_DIGITS, commit);
    lb_set_context(suite, "project_commit", is_whole_hash(commit) ? brief : commit);
    if (!is_known)
        return;
    lb_set_context(suite, "project_commit_date", facts[DATE]);
    lb_set_context(suite, "project_commit_subject", facts[SUBJECT]);
    ask_git("--no-optional-locks diff --name-only", facts[HASH], changed, 1);
    if (changed[0][0])
        lb_set_context(suite, "project_modified", "true");
}
