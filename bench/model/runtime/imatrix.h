/* The importance matrix that a runtime's files are made with: the user's, or one from the text. */
#ifndef QB_BENCH_MODEL_RUNTIME_IMATRIX_H
#define QB_BENCH_MODEL_RUNTIME_IMATRIX_H

#include "bench/model/runtime/job.h"

/* Its path, or NULL for none. Exits on one of the user's that is not this model's, or if there is
 * no place for ours. */
const char *imatrix_open(const struct conditions *conditions);

/* Writes ours, if one was asked for, by passes of the reference. Ends the worker. */
bool imatrix_make(const struct launch *reference, struct gate_verdict *verdict);

#endif
