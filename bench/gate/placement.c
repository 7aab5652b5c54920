#include "bench/gate/placement.h"

#include "kernels/layout.h"

/* The field that a byte of a block belongs to, as kernels/panels.h defines them. */
static void find_field(const struct qb_type *type, size_t byte, size_t *start, size_t *size)
{
    const size_t after_halves = type->halves_at + 2 * type->halves;
    const size_t from = byte < type->halves_at ? 0 : after_halves;
    const size_t short_field =
        ((byte < type->halves_at ? type->halves_at : type->block_bytes) - from) % 4;
    if (byte >= type->halves_at && byte < after_halves) {
        *start = byte - (byte - type->halves_at) % 2;
        *size = 2;
    } else if (byte < from + short_field) {
        *start = from;
        *size = short_field;
    } else {
        *start = byte - (byte - from - short_field) % 4;
        *size = 4;
    }
}

static size_t place(const struct qb_tensor *matrix, size_t row_bytes, size_t row, size_t block,
                    size_t byte)
{
    const size_t n = matrix->extents[1], block_bytes = matrix->type->block_bytes,
                 lane = row % QB_PANEL_ROWS;
    if (matrix->layout == QB_LAYOUT_BLOCKS)
        return (block * n + row) * block_bytes + byte;
    if (matrix->layout == QB_LAYOUT_ROWS || row - lane + QB_PANEL_ROWS > n)
        return row * row_bytes + block * block_bytes + byte;
    size_t start, size;
    find_field(matrix->type, byte, &start, &size);
    return (row - lane) * row_bytes + (block * block_bytes + start) * QB_PANEL_ROWS + lane * size +
           byte - start;
}

bool gate_check_placement(const struct qb_tensor *matrix, const uint8_t *rows,
                          struct qb_error *error)
{
    const size_t blocks = matrix->extents[0] / matrix->type->block_elements,
                 row_bytes = qb_tensor_row_bytes(matrix);
    for (size_t row = 0; row < matrix->extents[1]; row++)
        for (size_t block = 0; block < blocks; block++)
            for (size_t byte = 0; byte < matrix->type->block_bytes; byte++)
                if (((const uint8_t *)matrix->data)[place(matrix, row_bytes, row, block, byte)] !=
                    *rows++)
                    return qb_fail(
                        error, "byte %zu of block %zu of row %zu is not where layout '%s' puts it",
                        byte, block, row, qb_layout_names[matrix->layout]);
    return true;
}
