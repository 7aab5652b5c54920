/* A kernel with a known mistake, imitated, and whether its output is the backend's. */
#ifndef QB_BENCH_GATE_SUSPECT_H
#define QB_BENCH_GATE_SUSPECT_H

#include "bench/gate/diagnose/evidence.h"

enum misreading { READ_RIGHTLY, BF16_AS_F16, F16_AS_BF16, MISREADING_COUNT };

/* The value in the one format, taken for the other. */
float misread(enum misreading misreading, float value);

/* The weights of the evidence's columns, each as scale * code - offset with the code unsigned. */
struct weight_codes {
    float *scales, *offsets; /* a scale is 0 where it is not known */
    int zero;                /* the code of zero, or 0 if it differs from block to block */
};

/* What suspect_for() does not set is zero for a right kernel. */
struct suspect {
    const struct evidence *evidence;
    const float *w; /* [columns][k], as it reads them */
    size_t m, n, k; /* how much of each it gets to */
    double factor;
    float *scratch; /* room for three tokens */

    enum misreading x_bits, y_bits;
    bool transposes;

    /* The rest are mistakes with int8 codes. */
    const struct weight_codes *codes;
    bool unsigned_x;     /* it adds a zero point to x, and not to the weights */
    bool keeps_x_offset; /* and does not take it out again */
    bool negates_lowest; /* it moves x's sign to the weight, and -(-128) stays -128 */
    size_t products;     /* that it sums in an int16 */
    bool wraps;          /* that sum, which otherwise saturates */
};

struct suspect suspect_for(const struct evidence *evidence, float *scratch);

/* Whether it gives every output of the evidence, and is far closer to the rejected ones than the
 * right answers are. */
bool suspect_explains(const struct suspect *suspect);

#endif
