#include "bench/gate/findings.h"

#include <math.h>
#include <stdio.h>

#include "bench/gate/oracle.h"
#include "kernels/memory.h"

double findings_error(float got, const struct expected_row *expected, size_t column)
{
    const double unscaled = got / expected->factor, bound = expected->bound[column];
    const double error = oracle_error(unscaled, expected->value[column], bound);
    return expected->also_right
               ? fmin(error, oracle_error(unscaled, expected->also_right[column], bound))
               : error;
}

static void widen(struct range *range, size_t index)
{
    range->first = range->end ? qb_min(range->first, index) : index;
    range->end = qb_max(range->end, index + 1);
}

static void look_closer(struct findings *findings, size_t row, size_t column, float got,
                        const struct expected_row *expected)
{
    const double error = findings_error(got, expected, column);
    if (error > findings->worst.error) {
        findings->worst.row = row;
        findings->worst.column = column;
        findings->worst.got = got;
        findings->worst.expected = expected->value[column] * expected->factor;
        findings->worst.bound = expected->bound[column] * fabs(expected->factor);
        findings->worst.error = error;
    }
    if (error <= 1)
        return;
    findings->wrong++;
    findings->zeros += got == 0;
    findings->not_finite += isfinite(got) ? 0 : 1;
    widen(&findings->rows, row);
    widen(&findings->columns, column);
}

void findings_add_row(struct findings *findings, size_t row, const float *y, size_t n,
                      const struct expected_row *expected)
{
    const double unscale = 1 / expected->factor;
    const double *likeliest = expected->also_right ? expected->also_right : expected->value;
    double dot = 0, got_squares = 0, expected_squares = 0, got_sizes = 0, expected_sizes = 0;
    for (size_t j = 0; j < n; j++) {
        const double got = y[j] * unscale, value = expected->value[j];
        const double notable = findings->worst.error < 1 ? findings->worst.error : 1;
        if (!(fabs(got - likeliest[j]) <= notable * expected->bound[j]))
            look_closer(findings, row, j, y[j], expected);
        dot += got * value;
        got_squares += got * got;
        expected_squares += value * value;
        got_sizes += fabs(got);
        expected_sizes += fabs(value);
    }
    findings->seen += n;
    findings->dot += dot;
    findings->got_squares += got_squares;
    findings->expected_squares += expected_squares;
    findings->got_sizes += got_sizes;
    findings->expected_sizes += expected_sizes;
}

double findings_cosine(const struct findings *findings)
{
    return findings->dot == 0
               ? 0
               : findings->dot / sqrt(findings->got_squares * findings->expected_squares);
}

double findings_magnitude(const struct findings *findings)
{
    return findings->got_sizes / findings->expected_sizes;
}

/* Appends ", only the last 3 columns" or the like. A range of nearly everything is no pattern. */
static void describe_range(struct qb_error *text, struct range range, size_t count,
                           const char *noun)
{
    const size_t length = range.end - range.first;
    if (4 * length > 3 * count)
        return;
    if (length == 1 && range.end == count)
        qb_error_set(text, "%s, only the last %s", text->message, noun);
    else if (length == 1)
        qb_error_set(text, "%s, only %s %zu", text->message, noun, range.first);
    else if (range.end == count || range.first == 0)
        qb_error_set(text, "%s, only the %s %zu %ss", text->message, range.first ? "last" : "first",
                     length, noun);
    else
        qb_error_set(text, "%s, only %ss %zu to %zu", text->message, noun, range.first,
                     range.end - 1);
}

void findings_describe(const struct findings *findings, size_t m, size_t n, struct qb_error *text)
{
    qb_error_set(text, "y[%zu][%zu] is %.9g, expected %.9g +- %.2g; %zu of %zu outputs are wrong",
                 findings->worst.row, findings->worst.column, findings->worst.got,
                 findings->worst.expected, findings->worst.bound, findings->wrong, findings->seen);
    describe_range(text, findings->rows, m, "row");
    describe_range(text, findings->columns, n, "column");
    qb_error_set(text, "%s%s; cosine %.6f, magnitude %.4f", text->message,
                 findings->zeros == findings->wrong        ? ", all zero"
                 : findings->not_finite == findings->wrong ? ", all NaN, infinite or never written"
                                                           : "",
                 findings_cosine(findings), findings_magnitude(findings));
}
