/* The entrants' rows, which take turns until the judge has seen enough. */
#ifndef QB_BENCH_MODEL_CONTEST_CONTEST_H
#define QB_BENCH_MODEL_CONTEST_CONTEST_H

#include "bench/host/session.h"
#include "bench/model/engine/engine.h"

/* Adds a row for each entrant, token count and thread count, for the session to run. The arguments
 * must outlast it. */
struct contest *contest_open(struct session *session, const struct conditions *conditions,
                             const GPtrArray *entrants);
void contest_close(struct contest *contest);

/* After the run: whether every phase has an answer, or lacks only a verdict on accuracy. */
bool contest_is_answered(const struct contest *contest);

#endif
