/* What the library says. It goes to standard error, as llama.cpp's programs silence ggml's log. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_NOTICE_H
#define QB_BENCH_BACKENDS_ACCELERATOR_NOTICE_H

#include "kernels/error.h"

void say(const char *format, ...) QB_PRINTF(1, 2);

/* For a small allocation in a call from ggml that has no way to fail. */
void *or_abort(void *memory) __attribute__((returns_nonnull));

/* From now on one notice is due: what we took, or at exit that we took nothing. */
void notice_expect(void);
/* Gives it, if it is due and we have weights or attention. */
void notice_give(bool attends);

#endif
