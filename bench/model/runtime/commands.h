/* How to get a row's result without quantbench: with llama.cpp's quantizer and server. */
#ifndef QB_BENCH_MODEL_RUNTIME_COMMANDS_H
#define QB_BENCH_MODEL_RUNTIME_COMMANDS_H

#include "bench/abi/runtime.h"
#include "bench/model/engine/engine.h"

void commands_describe(const struct heat *heat, const struct runtime_setup *setup,
                       const char *keep);

/* The most that the server takes, if a worker with the same setup peaked at so much. */
size_t commands_server_bytes(size_t worker_bytes, size_t vocabulary);

/* The one beside our programs, as `make llama-programs` leaves it: by its name if that finds it, or
 * if there is none, and else by its path. */
const char *commands_program(const char *name);

/* The parts of those. `imatrix` may be NULL. */
const char *commands_convert(const struct entrant *entrant, const char *imatrix, const char *file);
const char *commands_serve(const struct plugin *runtime, const char *file, const char *flags);
/* Words with one space between them, of which none needs quotes. */
const char *commands_server_flags(const struct runtime_setup *setup);
/* Of a setup's `cache_type`. */
const char *commands_cache_name(uint32_t type);

#endif
