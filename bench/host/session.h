/* What every benchmark program starts from: the machine, the model, the seed, the thread counts,
 * and a libbench suite whose context describes them.
 *
 *     struct session session;
 *     session_begin(&session, &defaults, &argc, argv);
 *     const struct cli_flag flags[] = {CLI_SESSION_FLAGS(session), ..., {0}};
 *     cli_parse(&(struct cli_command){.flags = flags, .more_help = lb_print_help}, argc, argv);
 *     session_open(&session);
 *     session_open_model(&session);
 *     ... rows_add(&session.rows, ...) ...
 *     int status = session_run(&session, summarize);
 *     session_end(&session);
 *
 * Each of them exits on bad input. */
#ifndef QB_BENCH_HOST_SESSION_H
#define QB_BENCH_HOST_SESSION_H

#include <limits.h>

#include "bench/cli/flags.h"
#include "bench/host/row.h"
#include "plots/document.h"
#include "plots/results.h"
#include "profiles/topology.h"

enum { CLI_MAX_THREADS = 1024, CLI_DEFAULT_SEED = 1 };

struct session {
    const char *model_flag, *threads_flag, *seed_flag, *precision_flag, *max_time_flag,
        *commit_flag;     /* as typed, or NULL */
    double added_seconds; /* of rounds for each group, if neither of the last two is given */

    struct lb_suite *suite;
    struct rows rows;
    struct qb_topology topology;
    struct cli_values threads;
    uint64_t seed;
    char model_path[PATH_MAX];
    struct qb_gguf model;
};

#define CLI_THREADS_HELP \
    "thread counts (default: 1, 2, 4, ..., the usable cores, and their SMT threads)"

/* clang-format off */
#define CLI_COMMIT_FLAG(session)                                                                   \
    {"--commit", NULL, "ID", "your project's commit, for a history (default: the CI's, or else "   \
     "that of the working directory)", &(session).commit_flag}

#define CLI_SESSION_FLAGS(session)                                                                 \
    {"--model", "-m", "FILE", "a GGUF file, or any shard of one (default: a synthetic model)",     \
     &(session).model_flag},                                                                       \
    {"--threads", "-t", "LIST", CLI_THREADS_HELP,                                                  \
     &(session).threads_flag},                                                                     \
    {"--seed", NULL, "N", "decides the inputs and the order of rounds (default: 1)",               \
     &(session).seed_flag},                                                                        \
    {"--precision", NULL, "FRACTION",                                                              \
     "add rounds until the ratios that decide an answer are this tight (default: 3%)",             \
     &(session).precision_flag},                                                                   \
    {"--max-time", NULL, "TIME", "add none after this long, such as 90s (default with "            \
     "--precision: 5m)", &(session).max_time_flag},                                               \
    CLI_COMMIT_FLAG(session)
/* clang-format on */

/* Makes the suite, which takes Google Benchmark's flags out of argv. */
void session_begin(struct session *session, const struct lb_defaults *defaults, int *argc,
                   char **argv);

/* Sets `topology`, `threads` and `seed`, and the context that does not depend on the model. */
void session_open(struct session *session);

/* Opens --model, or else the default model, writing it if need be, and adds it to the context. */
void session_open_model(struct session *session);

/* Has the run end if this file changes, and adds what its scan warned of to the context. */
void session_add_file(struct session *session, const struct qb_gguf *model);

/* Runs the rows, prints what `summarize` makes of their results, and returns the exit status. */
typedef void cli_summary(struct qb_document *document, const struct qb_results *results);
int session_run(struct session *session, cli_summary *summarize);

void session_end(struct session *session);

/* The value of --max-time, which may be NULL. */
double cli_max_time(const char *text);

/* The thread counts of `text`, or the default sweep for NULL. Warns of counts that the CPUs or the
 * cgroup's quota cannot run at once. */
struct cli_values cli_threads(const char *text, const struct qb_topology *topology);

#endif
