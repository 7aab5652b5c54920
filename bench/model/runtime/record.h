/* The text through a whole file in a runtime, with every product watched. */
#ifndef QB_BENCH_MODEL_RUNTIME_RECORD_H
#define QB_BENCH_MODEL_RUNTIME_RECORD_H

#include "bench/model/runtime/job.h"

/* How many of a sequence's last tokens are rated. */
size_t trace_outputs(const struct conditions *conditions);

/* Free the trace after a failure too. Ends the worker, unless the launch fixes the context. */
bool trace_in_runtime(struct trace *trace, const struct launch *launch,
                      struct gate_verdict *verdict);

#endif
