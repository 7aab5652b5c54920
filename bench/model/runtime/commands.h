/* How to get a row's result without quantbench: with llama.cpp's quantizer and server. */
#ifndef QB_BENCH_MODEL_RUNTIME_COMMANDS_H
#define QB_BENCH_MODEL_RUNTIME_COMMANDS_H

#include "bench/abi/runtime.h"
#include "bench/model/engine/engine.h"

void commands_describe(const struct heat *heat, const struct runtime_setup *setup,
                       const char *keep);

/* The most that the server takes, if a worker with the same setup peaked at so much. */
size_t commands_server_bytes(size_t worker_bytes, size_t vocabulary);

#endif
