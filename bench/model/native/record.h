/* How the native pass records a trace: a layer at a time. */
#ifndef QB_BENCH_MODEL_NATIVE_RECORD_H
#define QB_BENCH_MODEL_NATIVE_RECORD_H

#include "bench/model/engine/trace.h"
#include "bench/model/native/instance.h"
#include "bench/model/text/texts.h"

/* Of the first `layers`. Free the trace after a failure too. Ends the worker. */
bool trace_record(struct trace *trace, struct instance *instance, const struct text *text,
                  size_t layers, struct gate_verdict *verdict);
bool trace_is_finite(const struct trace *trace);

/* The bytes of a trace, and the rows of the head that it takes at a time. */
size_t trace_bytes(const struct network *network, size_t layers, size_t tokens);
size_t trace_head_rows(const struct network *network);

#endif
