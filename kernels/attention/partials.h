/* From running sums to the result. */
#ifndef QB_KERNELS_ATTENTION_PARTIALS_H
#define QB_KERNELS_ATTENTION_PARTIALS_H

#include "kernels/attention/attention.h"

/* What one piece of the columns gives one query, as band.h has it. */
struct qb_partial {
    float peak, total;
    const float *y;
};

/* In the scratch memory, each is followed by its y. */
static inline size_t qb_partial_bytes(const struct qb_attention_job *job)
{
    return sizeof(struct qb_partial) + qb_round_up(job->v.width, 4) * sizeof(float);
}

/* Writes a row of y from its `count` partial results, and its head's sink. */
void qb_partials_merge(const struct qb_attention_job *job, const void *partials, size_t count,
                       size_t row);

#endif
