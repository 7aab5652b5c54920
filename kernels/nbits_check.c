#include "kernels/nbits_check.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { LOSSY_BLOCK = 32 };

double qb_nbits_relative_error(const struct qb_nbits_loss *loss)
{
    return loss->squared_errors == 0 ? 0 : sqrt(loss->squared_errors / loss->squared_values);
}

/* 32 values, and the o of each that is s * q - o. */
struct span {
    const float *got, *expected, *offsets;
};

/* Infinite if there is a value that is not finite. */
static double largest_of(const float *values)
{
    double largest = 0;
    for (size_t i = 0; i < LOSSY_BLOCK; i++) {
        const double size = isnan(values[i]) ? INFINITY : fabsf(values[i]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

static double allowance(enum qb_nbits_fidelity fidelity, double largest, double value,
                        double offset)
{
    if (fidelity == QB_NBITS_LOSSLESS)
        return 0;
    if (isinf(largest))
        return INFINITY;
    const double u = 0x1p-24;
    return fidelity == QB_NBITS_AFFINE ? 4 * u * (fabs(value + offset) + fabs(offset))
                                       : largest * (1.0 / 254 + 4 * u) + FLT_TRUE_MIN;
}

/* Returns the index of the first of 32 values that is too far off, or 32. */
static size_t compare(enum qb_nbits_fidelity fidelity, struct span span, struct qb_nbits_loss *loss)
{
    const double largest = largest_of(span.expected);
    struct qb_nbits_loss sums = *loss;
    for (size_t i = 0; i < LOSSY_BLOCK; i++) {
        const double got = span.got[i], expected = span.expected[i];
        const bool same = got == expected || (isnan(got) && isnan(expected));
        const double off = same ? 0 : isnan(got - expected) ? INFINITY : fabs(got - expected);
        if (!(off <= allowance(fidelity, largest, expected, span.offsets[i])))
            return i;
        sums.max_error = off > sums.max_error ? off : sums.max_error;
        sums.squared_errors += off * off;
        sums.squared_values += isfinite(expected) ? expected * expected : 0;
    }
    *loss = sums;
    return LOSSY_BLOCK;
}

bool qb_nbits_check_values(enum qb_nbits_fidelity fidelity, const float *values,
                           const struct qb_type *type, const void *blocks, size_t first,
                           size_t count, struct qb_nbits_loss *loss, struct qb_error *error)
{
    float expected[QB_MAX_BLOCK_ELEMENTS], offsets[QB_MAX_BLOCK_ELEMENTS];
    memset(offsets, 0, type->block_elements * sizeof(float));
    const uint8_t *block = blocks;
    for (size_t at = 0; at < count; at += type->block_elements, block += type->block_bytes) {
        type->decode(block, expected);
        if (fidelity == QB_NBITS_LOSSLESS &&
            memcmp((const void *)(values + at), (const void *)expected,
                   type->block_elements * sizeof(float)) == 0)
            continue;
        if (fidelity == QB_NBITS_AFFINE)
            type->offsets(block, offsets);
        for (size_t i = 0; i < type->block_elements; i += LOSSY_BLOCK) {
            const struct span span = {values + at + i, expected + i, offsets + i};
            const size_t wrong = compare(fidelity, span, loss);
            if (wrong < LOSSY_BLOCK)
                return qb_fail(error, "element %zu is %.9g, but the file's %s gives %.9g",
                               first + at + i + wrong, (double)span.got[wrong], type->name,
                               (double)span.expected[wrong]);
        }
    }
    return true;
}

static unsigned field(const uint8_t *packed, size_t index, unsigned bits)
{
    return (unsigned)packed[index * bits / 8] >> index * bits % 8 & ((1U << bits) - 1);
}

/* `count` values of the first row, from column `first`; both are whole blocks. */
static void read_values(const struct qb_nbits *row, size_t first, size_t count, float *values)
{
    const struct qb_nbits_format format = row->format;
    for (size_t at = first; at < first + count; at += format.block_size) {
        const size_t b = at / format.block_size;
        const float scale = row->scales[b];
        const float zero_point = format.fidelity == QB_NBITS_AFFINE
                                     ? ((const float *)row->zero_points)[b]
                                     : (float)field(row->zero_points, b, format.bits);
        for (size_t i = at; i < at + format.block_size; i++)
            *values++ = ((float)field(row->codes, i, format.bits) - zero_point) * scale;
    }
}

static bool check_padding(const struct qb_nbits *row, struct qb_error *error)
{
    const struct qb_nbits_format format = row->format;
    for (size_t b = qb_nbits_blocks(row); format.fidelity != QB_NBITS_AFFINE && b * format.bits % 8;
         b++)
        if (field(row->zero_points, b, format.bits) != format.zero_point)
            return qb_fail(error,
                           "a row's zero points are padded with %u, not %u: GatherBlockQuantized "
                           "may take that for the next row's",
                           field(row->zero_points, b, format.bits), format.zero_point);
    return true;
}

bool qb_nbits_check(const struct qb_nbits *matrix, const struct qb_type *type, const void *blocks,
                    size_t first, size_t count, struct qb_nbits_loss *loss, struct qb_error *error)
{
    float values[2 * QB_MAX_BLOCK_ELEMENTS] = {0};
    for (size_t done = 0, step; done < count; done += step) {
        const struct qb_nbits row = qb_nbits_rows(matrix, (first + done) / matrix->k, 1);
        const size_t column = (first + done) % row.k;
        step = qb_min(QB_COUNT(values), qb_min(row.k - column, count - done));
        read_values(&row, column, step, values);
        if (!qb_nbits_check_values(row.format.fidelity, values, type,
                                   (const uint8_t *)blocks + qb_type_bytes(type, done),
                                   first + done, step, loss, error))
            return qb_fail(error, "in layout 'nbits', %s", error->message);
        if (!check_padding(&row, error))
            return false;
    }
    return true;
}
