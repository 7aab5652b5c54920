/* Whole files in a runtime, such as llama.cpp, with the commands that serve them so. */
#ifndef QB_BENCH_MODEL_RUNTIME_RUNTIME_H
#define QB_BENCH_MODEL_RUNTIME_RUNTIME_H

#include "bench/model/engine/engine.h"

extern const struct engine runtime_engine;

#endif
