/* The files of --save-tokens and --save-logits. Each path may be NULL. */
#ifndef QB_BENCH_MODEL_NATIVE_SAVE_H
#define QB_BENCH_MODEL_NATIVE_SAVE_H

#include "bench/model/engine/trace.h"
#include "bench/model/text/tokens.h"

void save_tokens(const char *path, const struct tokens *tokens);
/* An encoder has its final hidden state instead. */
void save_logits(const char *path, const struct trace *trace);

#endif
