/* Reading rows of the cache, a run of 32 values at a time. */
#ifndef QB_KERNELS_ATTENTION_SIMD_CELLS_H
#define QB_KERNELS_ATTENTION_SIMD_CELLS_H

#include "kernels/attention/band.h"
#include "kernels/simd/floats.h"

enum { RUN_VECTORS = QB_RUN / LANES, SCALE_BYTES = 2, Q4_0_CODE_BYTES = QB_RUN / 2 };

/* For a function with a hot loop. In a larger one, gcc would spill some of its sums. */
#define APART static __attribute__((noinline))

/* Runs CALL(type) for the type of cache that `id` names. Each type is a constant. */
#define FOR_CACHE_TYPE(id, CALL) \
    do {                         \
        if ((id) == QB_F16)      \
            CALL(QB_F16);        \
        if ((id) == QB_BF16)     \
            CALL(QB_BF16);       \
        if ((id) == QB_F32)      \
            CALL(QB_F32);        \
        if ((id) == QB_Q8_0)     \
            CALL(QB_Q8_0);       \
        if ((id) == QB_Q4_0)     \
            CALL(QB_Q4_0);       \
    } while (0)

/* A run of these is an f16 scale, then 32 signed bytes, or 16 bytes whose low nibbles are the first
 * 16 codes plus 8. */
INLINE bool is_packed(uint32_t type)
{
    return type == QB_Q8_0 || type == QB_Q4_0;
}

INLINE size_t run_bytes(uint32_t type)
{
    return type == QB_Q8_0   ? SCALE_BYTES + QB_RUN
           : type == QB_Q4_0 ? SCALE_BYTES + Q4_0_CODE_BYTES
                             : QB_RUN * float_bytes(type);
}

/* Where a direct band's run lies in a row of at least one run. */
INLINE size_t run_offset(uint32_t type, size_t run, size_t width)
{
    return is_packed(type) ? run * run_bytes(type)
                           : qb_min(run * QB_RUN, width - QB_RUN) * float_bytes(type);
}

/* LANES signed bytes, and a packed run's scale in every lane. A tier may define them, and
 * OWN_CELL_LOADS. */
INLINE vi32 load_i8(const uint8_t *from);
INLINE vf32 broadcast_f16(const uint8_t *from);

#ifndef OWN_CELL_LOADS
INLINE vi32 load_i8(const uint8_t *from)
{
    int8_t bytes __attribute__((vector_size(LANES)));
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, vi32);
}

INLINE vf32 broadcast_f16(const uint8_t *from)
{
    uint16_t half;
    memcpy(&half, from, sizeof half);
    const vu16 halves = half + (vu16){0};
    return load_f16((const uint8_t *)&halves);
}
#endif

/* multiply_add() for a tile's sum, and multiply_add_word() for a word that has hardly another use.
 * A tier may define them, and OWN_PRODUCTS. */
INLINE vf32 add_product(vf32 a, vf32 b, vf32 sum);
INLINE vf32 add_lone_word(vf32 w, const uint8_t *x, size_t i, vf32 sum);

#ifndef OWN_PRODUCTS
INLINE vf32 add_product(vf32 a, vf32 b, vf32 sum)
{
    sum = multiply_add(a, b, sum);
    RENEW(sum);
    return sum;
}

INLINE vf32 add_lone_word(vf32 w, const uint8_t *x, size_t i, vf32 sum)
{
    return multiply_add_word(w, x, i, sum);
}
#endif

/* Vector i of a run, without the scale of a packed type. */
INLINE vf32 load_unscaled(uint32_t type, const uint8_t *run, size_t i)
{
    const size_t first = i * LANES;
    if (type == QB_Q8_0)
        return to_f32(load_i8(run + SCALE_BYTES + first));
    if (type == QB_Q4_0) {
        const vi32 bytes = load_i8(run + SCALE_BYTES + first % Q4_0_CODE_BYTES);
        return to_f32(((first < Q4_0_CODE_BYTES ? bytes : bytes >> 4) & 15) - 8);
    }
    return load_as(type, run + first * float_bytes(type));
}

INLINE vf32 load_values(uint32_t type, const uint8_t *run, size_t i)
{
    const vf32 values = load_unscaled(type, run, i);
    return is_packed(type) ? values * broadcast_f16(run) : values;
}

/* A tier with INTEGER_SCORES multiplies packed keys by queries in int16. It defines these: */
#ifdef INTEGER_SCORES
enum { RUN_PAIR_VECTORS = RUN_VECTORS / 2 };
/* Vector i of a packed run's codes. */
INLINE vi16 load_codes(uint32_t type, const uint8_t *run, size_t i);
/* In each lane, the sum of two products of int16; and that added to `sum`. */
INLINE vi32 multiply_pairs(vu32 a, vu32 b);
INLINE vi32 add_pairs(vu32 a, vu32 b, vi32 sum);
#endif

/* Of one value of a query that meets keys of this type. */
INLINE size_t query_bytes(uint32_t type)
{
#ifdef INTEGER_SCORES
    if (is_packed(type))
        return sizeof(int16_t);
#endif
    (void)type;
    return sizeof(float);
}

/* Moves the prefetching on to a run of an even column. */
INLINE struct qb_ahead ahead_of(struct qb_ahead ahead, size_t column, size_t run)
{
    ahead.at += column / 2 * ahead.pair_stride + run * ahead.run_stride;
    return ahead;
}

/* An even count of columns, of which the next call does the next. */
INLINE void fetch_columns(struct qb_ahead *ahead, size_t columns, size_t bytes)
{
    UNROLL
    for (size_t c = 0; c < columns; c += 2, ahead->at += ahead->pair_stride) {
        prefetch_far(ahead->at, bytes);
        prefetch_far(ahead->at + ahead->to_partner, bytes);
    }
}

#endif
