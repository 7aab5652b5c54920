/* The native pass: our own forward pass, multiplying in any plug-in. A model that it cannot run has
 * its matrices replayed, which gives a time and no quality. */
#ifndef QB_BENCH_MODEL_NATIVE_NATIVE_H
#define QB_BENCH_MODEL_NATIVE_NATIVE_H

#include "bench/model/engine/engine.h"

extern const struct engine native_engine;

#endif
