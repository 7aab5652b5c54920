/* int8 against f16: each backend's two speeds on one kind of work, over the thread counts. */
#ifndef QB_BENCH_RESULTS_DUELS_H
#define QB_BENCH_RESULTS_DUELS_H

#include "bench/results/run.h"

enum side { SIDE_INT8, SIDE_F16, SIDES };

struct duel_step {
    double threads;
    enum outcome outcomes[SIDES]; /* passed or rejected */
    struct spread rates[SIDES];   /* tokens a second, or GFLOP/s for products */
    bool disturbed[SIDES];
    struct lb_ratio speedup; /* of int8; it has no pairs if a side was rejected */
};

struct duel {
    const struct result *work; /* a case of that backend and work */
    size_t shapes;             /* that both sides multiplied; 0 for a whole model */
    enum defect defects[SIDES];
    GPtrArray *steps; /* by rising thread count; never empty */
};

/* Those of the whole model, runtimes first; and those of our own backend's products. */
GPtrArray *model_duels(const struct run *run);
GPtrArray *product_duels(const struct run *run);
/* Those of a cache: for each backend, shape and work. */
GPtrArray *attention_duels(const struct run *run);

/* A step with a rejection, or else the one where the two sides together are fastest. */
const struct duel_step *deciding_step(const struct duel *duel);

#endif
