#include "kernels/attention/partials.h"

#include <math.h>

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

static void set_scaled(float *to, const float *from, float factor, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        to[i] = factor * from[i];
}

static void add_scaled(float *to, const float *from, float factor, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

void qb_partials_merge(const struct qb_attention_job *job, const void *partials, size_t count,
                       size_t row)
{
    const float sink = job->sinks ? job->sinks[row % job->q.heads] * QB_LOG2_E : -INFINITY;
    float peak = sink;
    for (size_t i = 0; i < count; i++) {
        const float other = partial_at(job, partials, i)->peak;
        peak = other > peak ? other : peak;
    }
    float total = weight_of(sink, peak);
    for (size_t i = 0; i < count; i++) {
        const struct qb_partial *partial = partial_at(job, partials, i);
        total += weight_of(partial->peak, peak) * partial->total;
    }

    const size_t width = job->v.width;
    float *y = job->y + row * width;
    for (size_t i = 0; i < count; i++) {
        const struct qb_partial *partial = partial_at(job, partials, i);
        const float share = total != 0 ? weight_of(partial->peak, peak) / total : 0;
        (i == 0 ? set_scaled : add_scaled)(y, partial->y, share, width);
    }
}
