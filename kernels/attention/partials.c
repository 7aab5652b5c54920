#include "kernels/attention/partials.h"

#include <math.h>
#include <string.h>

#include "kernels/attention/band.h"

static const struct qb_partial *partial_at(const struct qb_attention_job *job, const void *partials,
                                           size_t index)
{
    return (const struct qb_partial *)((const uint8_t *)partials + index * qb_partial_bytes(job));
}

static float weight_of(float score, float peak)
{
    return score == peak ? 1 : score - peak < QB_LEAST_POWER ? 0 : exp2f(score - peak);
}

void qb_partials_merge(const struct qb_attention_job *job, const void *partials, size_t count,
                       size_t row)
{
    const float sink = job->sinks ? job->sinks[row % job->q.heads] * QB_LOG2_E : -INFINITY;
    float peak = sink, weights[QB_MAX_PIECES];
    for (size_t i = 0; i < count; i++) {
        const float other = partial_at(job, partials, i)->peak;
        peak = other > peak ? other : peak;
    }
    float total = weight_of(sink, peak);
    for (size_t i = 0; i < count; i++) {
        weights[i] = weight_of(partial_at(job, partials, i)->peak, peak);
        total += weights[i] * partial_at(job, partials, i)->total;
    }

    const size_t width = job->v.width;
    float *y = job->y + row * width;
    memset(y, 0, width * sizeof *y);
    for (size_t i = 0; total != 0 && i < count; i++) {
        const float *sums = partial_at(job, partials, i)->y, share = weights[i] / total;
#pragma omp simd
        for (size_t j = 0; j < width; j++)
            y[j] += share * sums[j];
    }
}
