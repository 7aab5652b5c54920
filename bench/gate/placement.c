#include "bench/gate/placement.h"

#include <string.h>

#include "kernels/layout.h"
#include "kernels/memory.h"

/* ---- The bits of one row's block, in layout `ordered` ---- */

enum { RUN = 32 };

/* 32 codes from 12, 16, 20 or 24 bytes. Byte i of every word belongs to the codes 4j + i. */
static void read_codes(const uint8_t *words, unsigned width, uint8_t codes[RUN])
{
    for (size_t i = 0; i < 4; i++) {
        const uint8_t *w = words + i;
        uint8_t *c = codes + i;
        for (size_t j = 0; width == 3 && j < 3; j++) {
            c[12 * j] = w[4 * j] & 7;
            c[12 * j + 4] = w[4 * j] >> 3 & 7;
            if (j < 2)
                c[12 * j + 8] = (uint8_t)(w[4 * j] >> 6 | (w[8] >> (6 + j) & 1) << 2);
        }
        for (size_t j = 0; width == 4 && j < 4; j++) {
            c[8 * j] = w[4 * j] & 15;
            c[8 * j + 4] = w[4 * j] >> 4;
        }
        for (size_t j = 0; width == 5 && j < 2; j++) {
            c[12 * j] = w[8 * j] & 31;
            c[12 * j + 4] = w[8 * j + 4] & 31;
            c[12 * j + 8] = (uint8_t)(w[8 * j] >> 5 | w[8 * j + 4] >> 6 << 3);
        }
        if (width == 5) {
            c[24] = w[16] & 31;
            c[28] = (uint8_t)(w[16] >> 5 | (w[4] >> 5 & 1) << 3 | (w[12] >> 5 & 1) << 4);
        }
        for (size_t j = 0; width == 6 && j < 2; j++, w += 12, c += 16) {
            c[0] = w[0] & 63;
            c[4] = w[4] & 63;
            c[8] = w[8] & 63;
            c[12] = (uint8_t)(w[0] >> 6 | w[4] >> 6 << 2 | w[8] >> 6 << 4);
        }
    }
}

/* Adds `width` bits from bit `from` of each of `count` codes to as many bytes, at bit `to`. */
static inline void add_bits(const uint8_t *restrict codes, size_t count, unsigned from,
                            unsigned width, uint8_t *restrict bytes, size_t to)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] |= (uint8_t)((codes[i] >> from & ((1U << width) - 1)) << to);
}

/* The scales, then the codes. */
static void restore_q5_0_q5_1(const uint8_t *ordered, size_t scale_bytes, uint8_t *block)
{
    uint8_t codes[RUN];
    memcpy(block, ordered, scale_bytes);
    read_codes(ordered + scale_bytes, 5, codes);
    for (size_t i = 0; i < RUN; i++)
        add_bits(&codes[i], 1, 4, 1, block + scale_bytes + i / 8, i % 8);
    add_bits(codes, 16, 0, 4, block + scale_bytes + 4, 0);
    add_bits(codes + 16, 16, 0, 4, block + scale_bytes + 4, 4);
}

/* d, twelve bytes of scales, and eight runs of codes. */
static void restore_q3_k(const uint8_t *ordered, uint8_t *block)
{
    memcpy(block + 108, ordered, 2);
    memcpy(block + 96, ordered + 2, 12);
    for (size_t r = 0; r < 8; r++) {
        uint8_t codes[RUN];
        read_codes(ordered + 14 + 12 * r, 3, codes);
        add_bits(codes, RUN, 0, 2, block + RUN + r / 4 * RUN, r % 4 * 2);
        add_bits(codes, RUN, 2, 1, block, r);
    }
}

/* d, dmin and eight bytes of scales; four runs of codes; four bytes of scales; four runs. */
static void restore_q4_k_q5_k(const uint8_t *ordered, unsigned width, uint8_t *block)
{
    memcpy(block, ordered, 12);
    memcpy(block + 12, ordered + 12 + 16 * width, 4);
    for (size_t r = 0; r < 8; r++) {
        uint8_t codes[RUN];
        read_codes(ordered + (r < 4 ? 12 : 16) + r * 4 * width, width, codes);
        add_bits(codes, RUN, 0, 4, block + (width == 4 ? 16 : 48) + r / 2 * RUN, r % 2 * 4);
        if (width == 5)
            add_bits(codes, RUN, 4, 1, block + 16, r);
    }
}

/* d, then four times: four scales and two runs of codes. */
static void restore_q6_k(const uint8_t *ordered, uint8_t *block)
{
    memcpy(block + 208, ordered, 2);
    for (size_t r = 0; r < 8; r++) {
        const uint8_t *pair = ordered + 2 + r / 2 * 52;
        uint8_t codes[RUN];
        memcpy(block + 192 + 2 * r, pair + r % 2 * 2, 2);
        read_codes(pair + 4 + r % 2 * 24, 6, codes);
        add_bits(codes, RUN, 0, 4, block + r / 4 * 64 + r % 2 * RUN, r % 4 / 2 * 4);
        add_bits(codes, RUN, 4, 2, block + 128 + r / 4 * RUN, r % 4 * 2);
    }
}

/* Whether the layout moves this type's bits. If so, its f16 scales come first. */
static bool is_reordered(const struct qb_type *type)
{
    return type->id == QB_Q5_0 || type->id == QB_Q5_1 || type->id == QB_Q3_K ||
           type->id == QB_Q4_K || type->id == QB_Q5_K || type->id == QB_Q6_K;
}

/* Turns a block of such a type into GGUF's, in place. */
static void restore_block(const struct qb_type *type, uint8_t *block)
{
    uint8_t ordered[QB_MAX_BLOCK_BYTES];
    memcpy(ordered, block, type->block_bytes);
    memset(block, 0, type->block_bytes);
    if (type->id == QB_Q3_K)
        restore_q3_k(ordered, block);
    else if (type->id == QB_Q6_K)
        restore_q6_k(ordered, block);
    else if (type->id == QB_Q4_K || type->id == QB_Q5_K)
        restore_q4_k_q5_k(ordered, type->id == QB_Q4_K ? 4 : 5, block);
    else
        restore_q5_0_q5_1(ordered, 2 * type->halves, block);
}

/* ---- The places of the blocks ---- */

/* In a panel, each f16 scale is a field. The bytes before and after the scales are cut into fields
 * of four, with any left over as the first. */
static size_t field_bytes(const struct qb_type *type, size_t scales_at, size_t at)
{
    size_t scales_end = scales_at + 2 * type->halves;
    if (at >= scales_at && at < scales_end)
        return 2;
    size_t left_over = ((at < scales_at ? scales_at : type->block_bytes) - at) % 4;
    return left_over ? left_over : 4;
}

/* `count` pieces of `bytes`. The usual sizes are spelled out, which makes each piece one move. */
static void copy_pieces(uint8_t *to, size_t to_step, const uint8_t *from, size_t from_step,
                        size_t bytes, size_t count)
{
    for (size_t i = 0; i < count; i++, to += to_step, from += from_step) {
        if (bytes == 4)
            memcpy(to, from, 4);
        else if (bytes == 2)
            memcpy(to, from, 2);
        else
            memcpy(to, from, bytes);
    }
}

/* The blocks are all in one row. */
static void gather_from_row(const struct qb_tensor *tensor, size_t index, size_t count,
                            uint8_t *blocks)
{
    const size_t size = tensor->type->block_bytes, n = tensor->extents[1];
    const size_t row_blocks = tensor->extents[0] / tensor->type->block_elements;
    const size_t row = index / row_blocks % n, column = index % row_blocks;
    const size_t lane = row % QB_PANEL_ROWS, first_row = row - lane;
    const uint8_t *matrix = (uint8_t *)tensor->data + (index - row * row_blocks - column) * size;

    if (tensor->layout == QB_LAYOUT_BLOCKS) {
        copy_pieces(blocks, size, matrix + (column * n + row) * size, n * size, size, count);
    } else if (tensor->layout == QB_LAYOUT_ROWS || first_row + QB_PANEL_ROWS > n) {
        memcpy(blocks, matrix + (row * row_blocks + column) * size, count * size);
    } else {
        const uint8_t *panel = matrix + (first_row * row_blocks + column * QB_PANEL_ROWS) * size;
        const bool reordered = tensor->layout == QB_LAYOUT_ORDERED && is_reordered(tensor->type);
        for (size_t at = 0, bytes; at < size; at += bytes) {
            bytes = field_bytes(tensor->type, reordered ? 0 : tensor->type->halves_at, at);
            copy_pieces(blocks + at, size, panel + at * QB_PANEL_ROWS + lane * bytes,
                        QB_PANEL_ROWS * size, bytes, count);
        }
        for (size_t i = 0; reordered && i < count; i++)
            restore_block(tensor->type, blocks + i * size);
    }
}

void gate_gather_blocks(const struct qb_tensor *tensor, size_t first, size_t count, uint8_t *blocks)
{
    const size_t row_blocks = tensor->extents[0] / tensor->type->block_elements;
    for (size_t done = 0, more; done < count; done += more) {
        more = qb_min(count - done, row_blocks - (first + done) % row_blocks);
        gather_from_row(tensor, first + done, more, blocks + done * tensor->type->block_bytes);
    }
}

bool gate_check_block(const struct qb_tensor *matrix, const uint8_t *rows, size_t index,
                      struct qb_error *error)
{
    const size_t size = matrix->type->block_bytes;
    const size_t row_blocks = matrix->extents[0] / matrix->type->block_elements;
    uint8_t block[QB_MAX_BLOCK_BYTES];
    gather_from_row(matrix, index, 1, block);
    for (size_t byte = 0; byte < size; byte++)
        if (block[byte] != rows[index * size + byte])
            return qb_fail(
                error, "byte %zu of block %zu of row %zu is not where layout '%s' puts it", byte,
                index % row_blocks, index / row_blocks, qb_layout_names[matrix->layout]);
    return true;
}

bool gate_check_placement(const struct qb_tensor *matrix, const uint8_t *rows,
                          struct qb_error *error)
{
    const size_t blocks = matrix->extents[1] * matrix->extents[0] / matrix->type->block_elements;
    for (size_t index = 0; index < blocks; index++)
        if (!gate_check_block(matrix, rows, index, error))
            return false;
    return true;
}
