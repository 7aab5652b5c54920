#include "kernels/layout.h"

#include <string.h>

#include "kernels/cpu.h"
#include "kernels/panels.h"
#include "kernels/tier.h"

const char *const qb_target_names[QB_TARGET_COUNT] = {"cpu", "device"};

enum qb_layout qb_layout_for(const struct qb_type *type, enum qb_target target, unsigned features)
{
    /* A device's kernels read GGUF's blocks. So does the scalar decoding of an untuned type, and
     * without a SIMD tier the arithmetic costs more than interleaving on the way. */
    bool has_simd = features & (QB_CPU_AVX2 | QB_CPU_NEON);
    return target == QB_TARGET_CPU && has_simd && qb_type_is_tuned(type) ? QB_LAYOUT_PANELS
                                                                         : QB_LAYOUT_ROWS;
}

static void copy_blocks(const uint8_t *from, struct qb_strided from_shape, uint8_t *to,
                        struct qb_strided to_shape, size_t block_bytes)
{
    for (size_t r = 0; r < from_shape.rows; r++)
        for (size_t b = 0; b < from_shape.blocks; b++)
            memcpy(to + r * to_shape.row_stride + b * to_shape.block_stride,
                   from + r * from_shape.row_stride + b * from_shape.block_stride, block_bytes);
}

/* Converts the matrix at byte `start` of both tensors, 16 rows at a time. */
static void convert_matrix(const struct qb_tensor *from, const struct qb_tensor *to, size_t start)
{
    const struct qb_type *type = from->type;
    const size_t blocks = from->extents[0] / type->block_elements;
    for (size_t row = 0; row < from->extents[1]; row += QB_PANEL_ROWS) {
        struct qb_strided from_shape, to_shape;
        const uint8_t *source = (const uint8_t *)from->data + start +
                                qb_panel_locate(from, row, 0, blocks, &from_shape);
        uint8_t *target =
            (uint8_t *)to->data + start + qb_panel_locate(to, row, 0, blocks, &to_shape);
        if (qb_is_panel(to, row))
            qb_panel_pack(type, from_shape, source, target);
        else if (qb_is_panel(from, row))
            qb_panel_unpack(type, to_shape, source, target);
        else
            copy_blocks(source, from_shape, target, to_shape, type->block_bytes);
    }
}

static bool convert_to_nbits(const struct qb_tensor *from, const struct qb_tensor *to,
                             struct qb_error *error)
{
    if (!qb_tensor_require_layout(from, QB_LAYOUT_ROWS, "a conversion to or from 'nbits'", error))
        return false;
    const struct qb_nbits matrix = qb_tensor_nbits(to);
    qb_nbits_repack(from->type, from->data, &matrix);
    return true;
}

bool qb_layout_convert(const struct qb_tensor *from, const struct qb_tensor *to,
                       struct qb_error *error)
{
    if (from->type != to->type || memcmp(from->extents, to->extents, sizeof to->extents) != 0)
        return qb_fail(error, "cannot convert %s %zux%zu to %s %zux%zu: only the layout may differ",
                       from->type->name, from->extents[1], from->extents[0], to->type->name,
                       to->extents[1], to->extents[0]);
    if (from->bytes == 0)
        return true;
    if (from->data == to->data)
        return qb_fail(error, "cannot convert layout '%s' to '%s' in place: blocks have to move",
                       qb_layout_names[from->layout], qb_layout_names[to->layout]);
    if (from->layout == to->layout) {
        memcpy(to->data, from->data, from->bytes);
        return true;
    }
    if (from->layout == QB_LAYOUT_NBITS || to->layout == QB_LAYOUT_NBITS)
        return convert_to_nbits(from, to, error);
    const size_t matrix_bytes = from->extents[1] * qb_tensor_row_bytes(from);
    for (size_t start = 0; start < from->bytes; start += matrix_bytes)
        convert_matrix(from, to, start);
    return true;
}
