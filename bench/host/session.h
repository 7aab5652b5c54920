/* What every benchmark program starts from: the machine, the model, the seed, the thread counts,
 * and a libbench suite whose context describes them.
 *
 *     struct session session;
 *     session_begin(&session, "gemm", &defaults, argc, argv);
 *     session_open(&session);
 *     session_open_model(&session);
 *     ... rows_add(&session.rows, ...) ...
 *     int status = rows_run(&session.rows);
 *     session_end(&session);
 *
 * Each of them exits on bad input. */
#ifndef QB_BENCH_HOST_SESSION_H
#define QB_BENCH_HOST_SESSION_H

#include <limits.h>

#include "bench/cli/flags.h"
#include "bench/host/row.h"
#include "profiles/topology.h"

struct session {
    const char *model_flag; /* the first --model, or NULL */
    double added_seconds;   /* of rounds for each group, without --precision and --max-time */

    struct lb_suite *suite;
    struct rows rows;
    struct qb_topology topology;
    struct cli_values threads;
    uint64_t seed;
    char model_path[PATH_MAX];
    struct qb_gguf model;
};

/* Makes the suite, and reads the command line: Google Benchmark's flags, then the command's.
 * Returns the number of operands. */
size_t session_begin(struct session *session, const char *command,
                     const struct lb_defaults *defaults, int argc, char **argv);

/* Sets `topology`, `threads` and `seed`, and the context that does not depend on the model. */
void session_open(struct session *session);

/* Opens --model, or else the default model, writing it if need be, and adds it to the context. */
void session_open_model(struct session *session);

/* Has the run end if this file changes, and adds what its scan warned of to the context. */
void session_add_file(struct session *session, const struct qb_gguf *model);

void session_end(struct session *session);

/* Starts the progress bar, once the flags have been read. */
void session_show_progress(void);

/* The counts of --threads, or else the default sweep. Warns of counts that the CPUs or the cgroup's
 * quota cannot run at once. */
struct cli_values session_threads(const struct qb_topology *topology);

#endif
