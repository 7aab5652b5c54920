/* Why an output was rejected. A cause is named only if imitating it gives the backend's output.
 * docs/plugins.md lists the causes. */
#ifndef QB_BENCH_GATE_DIAGNOSIS_H
#define QB_BENCH_GATE_DIAGNOSIS_H

#include "bench/gate/diagnose/evidence.h"

/* Sets the verdict's diagnosis, if there is one. `rejected` must be the candidate's last call, and
 * y[token][column] its worst output. It calls the backend again. */
void diagnose(const struct call *rejected, size_t token, size_t column,
              struct gate_verdict *verdict);

/* Its two halves, in mistakes.c and undeclared.c. Each returns whether it has set `cause`. */
bool diagnose_mistake(const struct evidence *evidence, struct qb_error *cause);
bool diagnose_rounding(const struct evidence *evidence, struct qb_error *cause);

#endif
