/* The gate's own passes, whose inputs make far tighter bounds than real activations can. */
#ifndef QB_BENCH_MODEL_NATIVE_CHECK_H
#define QB_BENCH_MODEL_NATIVE_CHECK_H

#include "bench/model/native/instance.h"
#include "bench/model/native/plan.h"

/* On one resident matrix of each type and shape, for each heat that is still running. A failure
 * goes into the verdict of that heat's row. */
void check_kinds(struct entrant *entrant, struct instance *instance, const struct plan *plan);

#endif
