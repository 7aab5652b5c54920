/* Between a result and the case of libbench that times it and writes its rows. */
#ifndef QB_BENCH_RESULTS_WRITE_H
#define QB_BENCH_RESULTS_WRITE_H

#include "bench/libbench/libbench.h"
#include "bench/results/result.h"

/* Sets a key for all that is known. It may be called again, up to the run's end. */
void result_write(const struct result *result, struct lb_case *self);
/* The same in the JSON of a result file that has the case. */
void result_rewrite(const struct result *result, json_t *document);
/* Sets a counter for all that is known. `seconds` must be. */
void round_write(const struct round *round, struct lb_state *state);
/* Brings in what libbench keeps: the outcome and its reason, the rounds, and any disturbance. */
void result_observe(struct result *result, const struct lb_case *self);

#endif
