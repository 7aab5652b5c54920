/* The operations of ops.h. A file with an instruction set's flags includes this, and uses OPS(). */
#include <math.h>

#include "bench/worker/forward/ops.h"
#include "kernels/half.h"
#include "kernels/simd/compiler.h"

/* e^x within 2e-7, in a form that compilers vectorize. Beyond +-60 it stays level, which no sum
 * can notice, and which keeps slow subnormal numbers out of later products. */
INLINE float exponential(float x)
{
    const float shift = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    x = x < -60 ? -60 : x;
    x = x > 60 ? 60 : x;
    const float shifted = x * 1.44269504F + shift, n = shifted - shift;
    const float r = x - n * 0.693359375F + n * 2.12194440e-4F; /* x - n ln 2 */
    const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
    const float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)));
    return series * qb_bits_float((qb_float_bits(shifted) + 127) << 23);
}

static void add(float *to, const float *from, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        to[i] += from[i];
}

static void normalize(const float *x, const float *weights, size_t count, float epsilon, float *out)
{
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < count; i++)
        squares += x[i] * x[i];
    const float factor = 1 / sqrtf(squares / (float)count + epsilon);
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        out[i] = x[i] * factor * weights[i];
}

INLINE void rotate_pairs(float *x, const float *turn, size_t pairs, size_t step, size_t partner)
{
#pragma omp simd
    for (size_t i = 0; i < pairs; i++) {
        const float a = x[i * step], b = x[i * step + partner];
        x[i * step] = a * turn[i] - b * turn[pairs + i];
        x[i * step + partner] = a * turn[pairs + i] + b * turn[i];
    }
}

static void rotate(float *x, const float *turn, size_t pairs, bool halves)
{
    if (halves)
        rotate_pairs(x, turn, pairs, 1, pairs);
    else
        rotate_pairs(x, turn, pairs, 2, 1);
}

static void swiglu(float *gate, const float *up, size_t count)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        gate[i] = gate[i] / (1 + exponential(-gate[i])) * up[i];
}

#define OPS(needs)                            \
    {                                         \
        needs, add, normalize, rotate, swiglu \
    }
