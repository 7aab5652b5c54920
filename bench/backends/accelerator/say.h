/* The library speaks on standard error, as llama.cpp's programs silence ggml's log. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_SAY_H
#define QB_BENCH_BACKENDS_ACCELERATOR_SAY_H

#include "kernels/error.h"

/* To the user, and in every table of ggml's that has a slot for a name. */
const char *our_name(void);

void say(const char *format, ...) QB_PRINTF(1, 2);

/* For a small allocation in a call from ggml that has no way to fail. */
void *or_abort(void *memory) __attribute__((returns_nonnull));

#endif
