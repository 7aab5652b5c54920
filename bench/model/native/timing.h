/* A turn of the native pass: the resident layers are gated, and then timed. Their time is scaled to
 * the model's depth. */
#ifndef QB_BENCH_MODEL_NATIVE_TIMING_H
#define QB_BENCH_MODEL_NATIVE_TIMING_H

#include "bench/model/native/instance.h"
#include "bench/model/native/plan.h"

/* An entrant's own state. */
struct residence {
    struct instance instance;
    struct plan plan;
    float *input; /* embedded tokens */
    size_t input_rows;
    unsigned gated_life;   /* one more than the life of the worker whose weights were gated */
    unsigned context_life; /* likewise, whose key-value cache holds the context; or 0 */
};

/* The gate's own passes, whose inputs make far tighter bounds than real activations can: on one
 * resident matrix of each type and shape, for each heat that is still running. A failure goes into
 * the verdict of that heat's row. */
void residence_check(struct entrant *entrant);

/* Does that first, unless the weights that the worker holds have passed. */
bool residence_turn(struct heat *heat, struct turn *turn);

#endif
