/* The one line that tells the user what came of it. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_NOTICE_H
#define QB_BENCH_BACKENDS_ACCELERATOR_NOTICE_H

#include <stdbool.h>

/* From now on one notice is due: what we took, or at exit that we took nothing. */
void notice_expect(void);
/* Gives it, if it is due and we have weights or attention. */
void notice_give(bool attends);

#endif
