/* Micro-kernels for packed weights and int8 activations. int8_scheme.h has the arithmetic. */
#ifndef QB_KERNELS_SIMD_INT8_KERNELS_H
#define QB_KERNELS_SIMD_INT8_KERNELS_H

#include "kernels/simd/int8_scheme.h"
#include "kernels/simd/tile.h"

enum { INT8_VECTORS = INT8_PANELS * PANEL_VECTORS };

/* An expanded run is a series of cache lines, each with one word for all 16 rows: the steps of
 * codes, then a scale for each group, then an offset for each if there are any. */
INLINE size_t w_scale_at(struct scheme scheme, size_t group)
{
    return (steps_of(scheme) + group) * QB_CACHE_LINE;
}

INLINE size_t w_offset_at(struct scheme scheme, size_t group)
{
    return w_scale_at(scheme, scheme.groups + group);
}

INLINE size_t w_bytes_of(struct scheme scheme)
{
    return w_offset_at(scheme, scheme.has_offset ? scheme.groups : 0);
}

INLINE dot begin_group(struct scheme scheme, const uint8_t *x, size_t group)
{
    return dot_begin(scheme.has_start ? broadcast(x + x_start_at(scheme, group)) : (vu32){0});
}

/* Adds a group's finished sum of products to `total`. */
INLINE vf32 end_group(struct scheme scheme, const uint8_t *x, size_t group, vi32 sum, vf32 scale,
                      vf32 offset, vf32 total)
{
    if (scheme.has_offset)
        total = multiply_add(offset, broadcast_f32(x + x_sum_at(scheme, group)), total);
    return multiply_add(to_f32(sum), scale * broadcast_f32(x + x_scale_at(scheme)), total);
}

INLINE vf32 gemv_int8_run(uint32_t type, const struct run *run, const uint8_t *x, vf32 total)
{
    const struct scheme scheme = scheme_of(type);
    const size_t steps = steps_of(scheme) / scheme.groups;
    UNROLL
    for (size_t g = 0; g < scheme.groups; g++) {
        dot sum = begin_group(scheme, x, g);
        UNROLL
        for (size_t i = 0; i < steps; i++) {
            const size_t step = g * steps + i;
            sum = dot_add(sum, weight_word(type, run, step), broadcast(x + 4 * step),
                          scheme.eight_bits);
        }
        total = end_group(scheme, x, g, dot_end(sum, scheme.eight_bits), run->scale[g],
                          weight_offset(type, run, g), total);
    }
    return total;
}

INLINE void gemv_int8_as(uint32_t type, struct qb_gemv_job *job)
{
    const struct format format = format_of(type);
    const size_t x_bytes = x_bytes_of(scheme_of(type));
    /* Each vector of rows prefetches its share of the block, run by run. */
    const size_t share = format.block_bytes * LANES / format.runs;
    for (size_t b = 0; b < job->k / (format.runs * QB_RUN); b++) {
        for (size_t s = 0; s < job->streams; s++) {
            const uint8_t *at = block_at(type, job->panels[s], b);
            for (size_t v = 0; v < PANEL_VECTORS; v++) {
                const uint8_t *x = job->x + b * format.runs * x_bytes;
                const uintptr_t ahead = (uintptr_t)at + job->lookahead + v * format.runs * share;
                vf32 total = load_f32(&job->sums[s][v * LANES]);
                HIDE(x);
                UNROLL
                for (size_t r = 0; r < format.runs; r++) {
                    prefetch_bytes(ahead + r * share, share);
                    const struct run run = unpack(type, (struct block){at, v * LANES}, r);
                    total = gemv_int8_run(type, &run, x + r * x_bytes, total);
                }
                store_f32(&job->sums[s][v * LANES], total);
            }
        }
    }
}

INLINE void expand_int8_run(uint32_t type, const struct run *run, uint8_t *out)
{
    const struct scheme scheme = scheme_of(type);
    UNROLL
    for (size_t step = 0; step < steps_of(scheme); step++)
        store(out + step * QB_CACHE_LINE, weight_word(type, run, step));
    UNROLL
    for (size_t g = 0; g < scheme.groups; g++) {
        store_f32(out + w_scale_at(scheme, g), run->scale[g]);
        if (scheme.has_offset)
            store_f32(out + w_offset_at(scheme, g), weight_offset(type, run, g));
    }
}

INLINE void expand_int8_as(uint32_t type, const struct qb_expand_job *job)
{
    const size_t runs = format_of(type).runs, w_bytes = w_bytes_of(scheme_of(type));
    for (size_t b = 0; b < job->k / (runs * QB_RUN); b++) {
        const uint8_t *restrict at = block_at(type, job->panel, b);
        uint8_t *restrict out = job->out + b * runs * w_bytes;
        UNROLL
        for (size_t r = 0; r < runs; r++) {
            prefetch_run(&job->prefetch, b * runs + r);
            for (size_t v = 0; v < PANEL_VECTORS; v++) {
                const struct run run = unpack(type, (struct block){at, v * LANES}, r);
                expand_int8_run(type, &run, out + r * w_bytes + v * VECTOR_BYTES);
            }
        }
    }
}

/* One group of one run, for the whole tile. */
INLINE void tile_int8_group(struct scheme scheme, size_t tokens, const uint8_t *x,
                            const uint8_t *const *w, size_t g, vf32 *totals)
{
    const size_t x_bytes = x_bytes_of(scheme), steps = steps_of(scheme) / scheme.groups;
    dot sums[INT8_TOKENS][INT8_VECTORS];
    UNROLL
    for (size_t i = 0; i < steps; i++) {
        const size_t step = g * steps + i;
        vu32 weights[INT8_VECTORS];
        UNROLL
        for (size_t v = 0; v < INT8_VECTORS; v++)
            weights[v] = load(w[v] + step * QB_CACHE_LINE);
        UNROLL
        for (size_t t = 0; t < tokens; t++) {
            const vu32 activations = broadcast(x + t * x_bytes + 4 * step);
            UNROLL
            for (size_t v = 0; v < INT8_VECTORS; v++)
                sums[t][v] = dot_add(i ? sums[t][v] : begin_group(scheme, x + t * x_bytes, g),
                                     weights[v], activations, scheme.eight_bits);
        }
    }
    UNROLL
    for (size_t t = 0; t < tokens; t++) {
        UNROLL
        for (size_t v = 0; v < INT8_VECTORS; v++) {
            vf32 *total = &totals[t * INT8_VECTORS + v];
            *total = end_group(
                scheme, x + t * x_bytes, g, dot_end(sums[t][v], scheme.eight_bits),
                load_f32(w[v] + w_scale_at(scheme, g)),
                scheme.has_offset ? load_f32(w[v] + w_offset_at(scheme, g)) : (vf32){0}, *total);
        }
    }
}

INLINE void tile_int8_as(struct scheme scheme, size_t tokens, const struct qb_tile_job *job)
{
    vf32 totals[INT8_TOKENS * INT8_VECTORS];
    UNROLL
    for (size_t i = 0; i < tokens * INT8_VECTORS; i++)
        totals[i] = (vf32){0};
    prefetch_outputs(job, tokens, INT8_PANELS);
    for (size_t r = 0; r < job->runs; r++) {
        const uint8_t *w[INT8_VECTORS];
        UNROLL
        for (size_t v = 0; v < INT8_VECTORS; v++)
            w[v] = strip_at(job, w_bytes_of(scheme), r, v);
        prefetch_run(&job->prefetch, r);
        UNROLL
        for (size_t g = 0; g < scheme.groups; g++) {
            tile_int8_group(scheme, tokens, job->x + r * tokens * x_bytes_of(scheme), w, g, totals);
            /* With few registers the totals, touched once a group, are better off in L1. */
            if (REGISTERS < 2 * tokens * INT8_VECTORS + INT8_VECTORS + 2)
                CLOBBER(totals);
        }
    }
    write_outputs(job, tokens, INT8_VECTORS, totals);
}

static void pack_int8(const struct qb_pack_job *job)
{
#define PACK(tuned)           \
    if (job->type == (tuned)) \
        pack_int8_as(tuned, *job);
    QB_TUNED_PACKED_TYPES(PACK)
#undef PACK
}

static void gemv_int8(struct qb_gemv_job *job)
{
#define GEMV(tuned)           \
    if (job->type == (tuned)) \
        gemv_int8_as(tuned, job);
    QB_TUNED_PACKED_TYPES(GEMV)
#undef GEMV
}

static void expand_int8(const struct qb_expand_job *job)
{
#define EXPAND(tuned)             \
    if (job->type->id == (tuned)) \
        expand_int8_as(tuned, job);
    QB_TUNED_PACKED_TYPES(EXPAND)
#undef EXPAND
}

INLINE bool same_scheme(struct scheme a, struct scheme b)
{
    return a.groups == b.groups && a.has_offset == b.has_offset && a.has_start == b.has_start &&
           a.eight_bits == b.eight_bits;
}

/* The first tuned type with the same scheme, whose tile therefore serves `type` too. */
INLINE uint32_t tile_owner(uint32_t type)
{
#define OWNER(tuned) same_scheme(scheme_of(tuned), scheme_of(type)) ? (tuned):
    return QB_TUNED_PACKED_TYPES(OWNER) type;
#undef OWNER
}

INLINE void tile_int8_for(struct scheme scheme, const struct qb_tile_job *job)
{
#define TILE(tokens) tile_int8_as(scheme, tokens, job)
    FOR_TOKENS(job->tokens, INT8_TOKENS, TILE);
#undef TILE
}

static void tile_int8(const struct qb_tile_job *job)
{
    uint32_t owner = 0;
#define FIND(tuned)           \
    if (job->type == (tuned)) \
        owner = tile_owner(tuned);
#define TILE(tuned)                                       \
    if (tile_owner(tuned) == (tuned) && owner == (tuned)) \
        tile_int8_for(scheme_of(tuned), job);
    QB_TUNED_PACKED_TYPES(FIND)
    QB_TUNED_PACKED_TYPES(TILE)
#undef FIND
#undef TILE
}

static struct qb_method int8_method(const struct qb_type *type)
{
    const struct scheme scheme = scheme_of(type->id);
    return (struct qb_method){INT8_TOKENS, INT8_PANELS, x_bytes_of(scheme), w_bytes_of(scheme),
                              pack_int8,   expand_int8, tile_int8,          gemv_int8};
}

#endif
