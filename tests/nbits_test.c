/* The `nbits` layout: its bytes, what each type loses in it, and gathering from it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu.h"
#include "kernels/gather.h"
#include "kernels/nbits_check.h"
#include "tests/support/support.h"

static void *kept(size_t bytes)
{
    return keep_until_exit(calloc(1, bytes), free);
}

static struct qb_nbits repacked(const struct qb_type *type, struct qb_nbits_format format,
                                const void *blocks, size_t n, size_t k)
{
    const struct qb_nbits matrix = qb_nbits_in(kept(qb_nbits_bytes(format, n, k)), format, n, k);
    qb_nbits_repack(type, blocks, &matrix);
    return matrix;
}

/* At an odd address. */
static uint8_t *random_blocks(const struct qb_type *type, size_t count)
{
    uint8_t *blocks = (uint8_t *)kept(qb_type_bytes(type, count) + 1) + 1;
    qb_synthesize(type, count, 0.02F, count, blocks);
    return blocks;
}

static void nibbles_of_10_need_their_zero_point(void **state)
{
    (void)state;
    const struct qb_type *type = qb_type_by_id(QB_Q4_0);
    uint8_t blocks[2][18];
    memset(blocks, 0xAA, sizeof blocks);
    memcpy(blocks[0], (uint8_t[]){0x00, 0x38}, 2); /* 0.5 */
    memcpy(blocks[1], (uint8_t[]){0x00, 0x34}, 2); /* 0.25 */
    const struct qb_nbits table = repacked(type, qb_nbits_format_for(type), blocks, 2, 32);
    assert_memory_equal(table.zero_points, "\x88\x88", 2);

    const uint32_t ids[] = {0, 1};
    float rows[64];
    struct qb_nbits_loss loss = {0};
    struct qb_error error;
    assert_true(qb_nbits_gather(&table, ids, 2, rows, &error));
    for (size_t i = 0; i < 64; i++)
        assert_true(rows[i] == (i < 32 ? 1.0F : 0.5F));
    assert_true(qb_nbits_check(&table, type, blocks, 0, 64, &loss, &error));

    memset(table.zero_points, 0x08, 2);
    assert_false(qb_nbits_check(&table, type, blocks, 0, 64, &loss, &error));
    assert_contains(error.message, "padded with 0, not 8");

    memset(table.zero_points, 0, 2);
    assert_false(qb_nbits_check(&table, type, blocks, 0, 64, &loss, &error));
    assert_contains(error.message, "element 0 is 5, but the file's Q4_0 gives 1");
    assert_true(qb_nbits_gather(&table, ids, 2, rows, &error));
    assert_true(rows[0] == 5 && rows[32] == 2.5F);
    assert_false(
        qb_nbits_check_values(QB_NBITS_LOSSLESS, rows, type, blocks, 0, 64, &loss, &error));
}

static void neighbours_share_a_byte(void **state)
{
    (void)state;
    const struct qb_type *type = qb_type_by_id(QB_Q4_0);
    uint8_t block[18] = {0x00, 0x3C};
    for (uint8_t i = 0; i < 16; i++)
        block[2 + i] = (uint8_t)(i | (15 - i) << 4);
    assert_memory_equal(repacked(type, qb_nbits_format_for(type), block, 1, 32).codes,
                        "\x10\x32\x54\x76\x98\xBA\xDC\xFE\xEF\xCD\xAB\x89\x67\x45\x23\x01", 16);
}

static void lossless_types_have_their_zero_points(void **state)
{
    (void)state;
    static const unsigned cases[][4] = {{QB_Q4_0, 4, 32, 0x88},  {QB_Q8_0, 8, 32, 128},
                                        {QB_Q1_0, 2, 128, 0x55}, {QB_Q5_0, 8, 32, 16},
                                        {QB_Q6_K, 8, 16, 32},    {QB_Q1_0_TENCENT, 4, 256, 0x33},
                                        {QB_IQ4_NL, 8, 32, 128}};
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const struct qb_type *type = qb_type_by_id(cases[i][0]);
        const size_t k = 3 * (size_t)type->block_elements;
        const struct qb_nbits matrix =
            repacked(type, qb_nbits_format_for(type), random_blocks(type, 2 * k), 2, k);
        assert_int_equal(matrix.format.fidelity, QB_NBITS_LOSSLESS);
        assert_int_equal(matrix.format.bits, cases[i][1]);
        assert_int_equal(matrix.format.block_size, cases[i][2]);
        for (size_t at = 0; at < 2 * qb_nbits_zero_point_bytes(&matrix); at++)
            assert_int_equal(((uint8_t *)matrix.zero_points)[at], cases[i][3]);
    }
}

static void check_type(const struct qb_type *type, struct qb_nbits_format format, size_t k)
{
    const uint32_t ids[] = {4, 0, 4, 3};
    struct qb_tensor source;
    struct qb_nbits_loss loss = {0};
    struct qb_error error;
    assert_true(qb_matrix_init(&source, type, QB_LAYOUT_ROWS, 5, k, &error));
    source.data = random_blocks(type, 5 * k);
    const struct qb_nbits table = repacked(type, format, source.data, 5, k);
    if (!qb_nbits_check(&table, type, source.data, 0, 5 * k, &loss, &error))
        fail_msg("%s", error.message);
    const double most[] = {0, 2e-7, 1e-2};
    assert_true(qb_nbits_relative_error(&loss) <= most[format.fidelity]);

    float *ours = kept(4 * k * sizeof(float)), *plain = kept(4 * k * sizeof(float));
    float *expected = kept(k * sizeof(float));
    assert_true(qb_nbits_gather(&table, ids, 4, ours, &error));
    assert_true(qb_gather(&source, ids, 4, plain, qb_cpu_features(), &error));
    for (size_t i = 0; i < 4; i++) {
        qb_decode(type, (uint8_t *)source.data + ids[i] * qb_tensor_row_bytes(&source), k,
                  expected);
        assert_memory_equal(plain + i * k, expected, k * sizeof(float));
        for (size_t j = 0; j < k; j++)
            assert_true(fabs((double)ours[i * k + j] - expected[j]) <= loss.max_error);
    }

    table.codes[5 * qb_nbits_code_bytes(&table) - 1] ^= 0x80;
    assert_false(qb_nbits_check(&table, type, source.data, 0, 5 * k, &loss, &error));
    assert_contains(error.message, format_text("element %zu ", 5 * k - 1));
}

static void every_type_keeps_its_promise(void **state)
{
    (void)state;
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        for (size_t blocks = 1; qb_type_is_packed(type) && blocks <= 5; blocks++) {
            check_type(type, qb_nbits_format_for(type), blocks * type->block_elements);
            assert_int_not_equal(qb_nbits_integer_format_for(type).fidelity, QB_NBITS_AFFINE);
            check_type(type, qb_nbits_integer_format_for(type), blocks * type->block_elements);
        }
    }
}

static void affine_blocks_need_not_span_zero(void **state)
{
    (void)state;
    const struct qb_type *type = qb_type_by_id(QB_Q4_1);
    /* Scale 0 from 3, and scale 1/16 from 100. */
    uint8_t blocks[2][20] = {{0x00, 0x00, 0x00, 0x42, 0x77}, {0x00, 0x2C, 0x40, 0x56, 0x08}};
    const struct qb_nbits table = repacked(type, qb_nbits_format_for(type), blocks, 1, 64);
    float row[64];
    struct qb_error error;
    assert_true(qb_nbits_gather(&table, (uint32_t[]){0}, 1, row, &error));
    assert_true(row[0] == 3 && row[31] == 3 && row[32] == 100.5F && row[63] == 100);

    assert_false(qb_nbits_gather(&table, (uint32_t[]){0, 1}, 2, row, &error));
    assert_contains(error.message, "token 1 asks for row 1 of a table of 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nibbles_of_10_need_their_zero_point),
        cmocka_unit_test(neighbours_share_a_byte),
        cmocka_unit_test(lossless_types_have_their_zero_points),
        cmocka_unit_test(every_type_keeps_its_promise),
        cmocka_unit_test(affine_blocks_need_not_span_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
