/* A turn of the native pass: timed passes over the resident layers, scaled to the model's depth. */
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

/* Gates the weights first, unless those that the worker holds have passed. */
bool residence_turn(struct residence *own, struct heat *heat, struct turn *turn);

#endif
