#include "bench/gate/attention/queries.h"

#include <math.h>

#include "bench/gate/inputs.h"
#include "kernels/memory.h"

/* Integers times a power of two, of deviation about 1, in blocks that each hold +-127. */
static void fill_exact(struct qb_random *random, size_t width, float *q)
{
    for (size_t first = 0; first < width; first += GATE_SPAN)
        gate_base_row(GATE_EXACT, qb_random_next(random), 0, qb_min(GATE_SPAN, width - first),
                      q + first);
    for (size_t i = 0; i < width; i++)
        q[i] *= 0x1p-7F;
}

void attention_query(enum query_kind kind, const struct query_keys *keys, struct qb_random *random,
                     float *q)
{
    /* About the deviation of the scores. */
    static const float gains[] = {[QUERY_EXACT] = 1,
                                  [QUERY_REALISTIC] = 3,
                                  [QUERY_EQUAL] = 0,
                                  [QUERY_DOMINANT] = 4,
                                  [QUERY_LARGE] = 64};
    const float gain = ldexpf(gains[kind], -(int)lrintf(log2f(keys->deviation)));
    if (kind == QUERY_DOMINANT)
        qb_decode(keys->type, keys->target, keys->width, q);
    else if (kind != QUERY_REALISTIC)
        fill_exact(random, keys->width, q);
    for (size_t i = 0; i < keys->width; i++)
        q[i] = gain * (kind == QUERY_DOMINANT    ? copysignf(127 * 0x1p-7F, q[i])
                       : kind == QUERY_REALISTIC ? qb_random_normal(random)
                                                 : q[i]);
}
