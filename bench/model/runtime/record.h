/* The text through a whole file in a runtime, with every product watched. */
#ifndef QB_BENCH_MODEL_RUNTIME_RECORD_H
#define QB_BENCH_MODEL_RUNTIME_RECORD_H

#include "bench/model/runtime/job.h"

/* Free the trace after a failure too. Ends the worker. */
bool trace_in_runtime(struct trace *trace, const struct launch *launch,
                      struct gate_verdict *verdict);

#endif
