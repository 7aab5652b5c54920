/* Comparing an output with the oracle's, element by element, and saying what is wrong with it. */
#ifndef QB_BENCH_GATE_FINDINGS_H
#define QB_BENCH_GATE_FINDINGS_H

#include <stddef.h>

#include "kernels/error.h"

/* What one token's n outputs should be, once multiplied by `factor`. */
struct expected_row {
    const double *value, *bound;
    const double *also_right; /* or NULL */
    double factor;
};

struct range {
    size_t first, end;
};

/* Zeroed, it has seen nothing. */
struct findings {
    size_t seen, wrong, zeros, not_finite; /* the last two among the wrong */
    struct range rows, columns;            /* that hold the wrong ones */
    struct {
        size_t row, column;
        double got, expected, bound, error;
    } worst;
    double dot, got_squares, expected_squares, got_sizes, expected_sizes;
};

/* The error of one output, over its bound. */
double findings_error(float got, const struct expected_row *expected, size_t column);

void findings_add_row(struct findings *findings, size_t row, const float *y, size_t n,
                      const struct expected_row *expected);

double findings_cosine(const struct findings *findings);
double findings_magnitude(const struct findings *findings); /* mean |y| over the oracle's */

/* The worst element, the pattern of the wrong ones in an m by n output, cosine and magnitude. */
void findings_describe(const struct findings *findings, size_t m, size_t n, struct qb_error *text);

#endif
