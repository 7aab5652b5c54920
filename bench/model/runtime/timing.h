/* A turn in a runtime: whole passes, each held to the bits of one in which every weight product was
 * watched. */
#ifndef QB_BENCH_MODEL_RUNTIME_TIMING_H
#define QB_BENCH_MODEL_RUNTIME_TIMING_H

#include "bench/model/runtime/job.h"

/* What it is timed with, and what a server is to have. */
struct runtime_setup launch_setup(const struct launch *launch, const struct heat *heat);

/* One pass over as much of the text as the job's input has bytes for. */
bool launch_pass(const struct launch *launch, struct runtime_job *job,
                 struct gate_verdict *verdict);
/* The same, which must give the bits of a watched one. */
bool launch_reproduce(const struct launch *launch, struct runtime_job *job, uint64_t digest,
                      struct gate_verdict *verdict);

/* The first turn sets the heat's `digest`, and the later ones must reproduce it. */
bool launch_turn(const struct launch *launch, struct heat *heat, struct turn *turn);

/* Whether these heats are clearly faster without flash attention. Ends the worker. */
bool launch_prefers_plain_attention(struct launch launch, const GPtrArray *heats);

#endif
