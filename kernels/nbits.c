#include "kernels/nbits.h"

static const struct qb_nbits_format requantized = {QB_NBITS_REQUANTIZED, 8, 32, 128};

struct qb_nbits_format qb_nbits_format_for(const struct qb_type *type)
{
    static const struct {
        uint32_t type;
        struct qb_nbits_format format;
    } kept[] = {
        {QB_Q4_0, {QB_NBITS_LOSSLESS, 4, 32, 8}},
        {QB_Q5_0, {QB_NBITS_LOSSLESS, 8, 32, 16}},
        {QB_Q8_0, {QB_NBITS_LOSSLESS, 8, 32, 128}},
        {QB_Q6_K, {QB_NBITS_LOSSLESS, 8, 16, 32}},
        {QB_IQ4_NL, {QB_NBITS_LOSSLESS, 8, 32, 128}},
        {QB_Q1_0, {QB_NBITS_LOSSLESS, 2, 128, 1}},
        {QB_Q1_0_TENCENT, {QB_NBITS_LOSSLESS, 4, QB_NBITS_MAX_BLOCK, 3}},
        {QB_Q4_1, {QB_NBITS_AFFINE, 4, 32, 0}},
        {QB_Q4_K, {QB_NBITS_AFFINE, 4, 32, 0}},
    };
    for (size_t i = 0; i < QB_COUNT(kept); i++)
        if (kept[i].type == type->id)
            return kept[i].format;
    return requantized;
}

/* Rounding the zero points instead would move a block that does not span zero without bound. */
struct qb_nbits_format qb_nbits_integer_format_for(const struct qb_type *type)
{
    const struct qb_nbits_format format = qb_nbits_format_for(type);
    return format.fidelity == QB_NBITS_AFFINE ? requantized : format;
}

static size_t scales_at(const struct qb_nbits *matrix)
{
    return matrix->n * qb_nbits_code_bytes(matrix);
}

static size_t zero_points_at(const struct qb_nbits *matrix)
{
    return scales_at(matrix) + matrix->n * qb_nbits_blocks(matrix) * sizeof(float);
}

size_t qb_nbits_bytes(struct qb_nbits_format format, size_t n, size_t k)
{
    const struct qb_nbits matrix = {.format = format, .n = n, .k = k};
    return zero_points_at(&matrix) + n * qb_nbits_zero_point_bytes(&matrix) + QB_CACHE_LINE;
}

struct qb_nbits qb_nbits_in(void *memory, struct qb_nbits_format format, size_t n, size_t k)
{
    struct qb_nbits matrix = {.format = format, .n = n, .k = k, .codes = memory};
    matrix.scales = (float *)(matrix.codes + scales_at(&matrix));
    matrix.zero_points = matrix.codes + zero_points_at(&matrix);
    return matrix;
}

struct qb_nbits qb_nbits_rows(const struct qb_nbits *matrix, size_t first, size_t count)
{
    struct qb_nbits rows = *matrix;
    rows.n = count;
    rows.codes += first * qb_nbits_code_bytes(matrix);
    rows.scales += first * qb_nbits_blocks(matrix);
    rows.zero_points = (uint8_t *)rows.zero_points + first * qb_nbits_zero_point_bytes(matrix);
    return rows;
}
