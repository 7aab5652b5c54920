/* A tier is one instruction set's micro-kernels. This is their contract with the driver.
 *
 * K is counted in runs of 32 values. Micro-kernels allocate nothing and cannot fail. */
#ifndef QB_KERNELS_TIER_H
#define QB_KERNELS_TIER_H

#include "kernels/layout.h"

enum { QB_RUN = 32, QB_MAX_TILE_TOKENS = 8, QB_MAX_TILE_PANELS = 4, QB_MAX_STREAMS = 12 };

/* What activations are rounded to, to nearest. INT8 has one f32 scale for each run. */
enum qb_activations { QB_ACT_F32, QB_ACT_F16, QB_ACT_BF16, QB_ACT_INT8, QB_ACT_COUNT };

extern const char *const qb_activation_names[QB_ACT_COUNT];

/* The types that have an unpacker in simd/unpack.h, and those that need none. */
#define QB_TUNED_PACKED_TYPES(X) \
    X(QB_Q4_0)                   \
    X(QB_Q4_1)                   \
    X(QB_Q5_0)                   \
    X(QB_Q5_1)                   \
    X(QB_Q8_0)                   \
    X(QB_Q2_K) X(QB_Q3_K) X(QB_Q4_K) X(QB_Q5_K) X(QB_Q6_K) X(QB_IQ4_NL) X(QB_IQ4_XS) X(QB_MXFP4)
#define QB_TUNED_FLOAT_TYPES(X) X(QB_F32) X(QB_F16) X(QB_BF16)

bool qb_type_is_tuned(const struct qb_type *type);

/* Weights to pull towards the core while it computes: for each run of K, the next `step` bytes of
 * every stream. Addresses are integers, as they may lie past the end of the weights. */
struct qb_prefetch {
    uintptr_t at[QB_MAX_TILE_PANELS];
    size_t step; /* 0 for nothing */
};

/* Rounds one token's k activations. Run r goes to out + r * stride, the last one zero-padded. */
struct qb_pack_job {
    uint32_t type; /* of the weights */
    enum qb_activations activations;
    const float *x;
    size_t k;
    uint8_t *out;
    size_t stride;
};

/* Unpacks k values of a panel, once, into the form that tiles read from L1. */
struct qb_expand_job {
    const struct qb_type *type;
    const uint8_t *panel;
    size_t k;
    uint8_t *out; /* aligned to a cache line */
    struct qb_prefetch prefetch;
};

/* y[tokens][16 * tile_panels] = x * w^T, or += if `accumulate`. Touches no other byte of y. */
struct qb_tile_job {
    uint32_t type;
    size_t tokens, runs; /* 1 <= tokens <= tile_tokens; runs >= 1 */
    const uint8_t *x;    /* packed: for each run, each token */
    const uint8_t *w;    /* expanded panels, `panel_stride` bytes apart */
    size_t panel_stride;
    float *y;
    size_t y_stride; /* in floats */
    bool accumulate;
    struct qb_prefetch prefetch;
};

/* sums[s] += x[s] * panels[s]^T, straight from the panels. A stream is one token against one panel.
 * They advance in step: a core reads memory faster from a few distant panels than from one, and a
 * second token finds its panel in L1. */
struct qb_gemv_job {
    uint32_t type;
    size_t streams, k;
    const uint8_t *x[QB_MAX_STREAMS]; /* packed */
    const uint8_t *panels[QB_MAX_STREAMS];
    float sums[QB_MAX_STREAMS][QB_PANEL_ROWS];
    size_t lookahead; /* how many bytes ahead of each panel to prefetch */
};

/* How one type of weights meets one kind of activations. */
struct qb_method {
    size_t tile_tokens, tile_panels;
    size_t x_bytes; /* one run of one token, packed */
    size_t w_bytes; /* one run of one panel, expanded */
    void (*pack)(const struct qb_pack_job *job);
    void (*expand)(const struct qb_expand_job *job);
    void (*tile)(const struct qb_tile_job *job);
    void (*gemv)(struct qb_gemv_job *job);
    size_t gemv_tokens; /* up to this many, `gemv` beats expanding for `tile`; 0 without one */
    /* `tile` for whole runs of panels as they are stored, and for up to how many tokens that beats
     * expanding them. */
    void (*tile_stored)(const struct qb_tile_job *job);
    size_t stored_tokens;
};

/* As qb_expand_job, for k values from column `first` of the 16 rows from `row`. */
struct qb_nbits_expand_job {
    const struct qb_nbits *weights;
    size_t row, first, k;
    size_t strip_rows; /* how far on the rows are whose scales to prefetch */
    uint8_t *out;
    struct qb_prefetch prefetch;
};

/* Layout `nbits` takes `pack` and `tile` from the method of its twin, and the rest from here. */
struct qb_nbits_kernels {
    void (*expand)(const struct qb_nbits_expand_job *job);
    /* One token is packed into `token_bytes` in a way of its own, and gives all of y[rows->n]. */
    size_t (*token_bytes)(const struct qb_nbits *weights);
    void (*pack_token)(const struct qb_nbits *weights, const struct qb_pack_job *job);
    void (*gemv)(const struct qb_nbits *rows, const uint8_t *token, float *y);
};

/* The micro-kernels of one vector width: any weights with float activations, and decoding. */
struct qb_float_kernels {
    struct qb_method (*method)(const struct qb_type *type);
    const struct qb_nbits_kernels *nbits;
    /* Decodes 16 adjacent blocks of a tuned packed type, given as a panel, in their order. */
    void (*decode_panel)(uint32_t type, const uint8_t *panel, uint8_t *f32);
    /* Converts `count` values between the tuned float types, one of them F32. */
    void (*convert)(uint32_t from, const uint8_t *in, size_t count, uint32_t to, uint8_t *out);
    /* Keeps the multipliers full for `rounds` rounds, for the roofline. Returns how many operations
     * that was, a multiply-add counting two. */
    double (*peak)(size_t rounds);
    /* Reads whole, aligned MiB as up to 16 streams, prefetching `lookahead` bytes ahead. */
    void (*read)(const uint8_t *memory, size_t bytes, size_t streams, size_t lookahead);
};

/* Those of one integer instruction: tuned packed weights with int8 activations. */
struct qb_int8_kernels {
    struct qb_method (*method)(const struct qb_type *type);
    const struct qb_nbits_kernels *nbits;
    double (*peak)(size_t rounds);
};

struct qb_tier {
    const char *name;
    unsigned needs; /* of enum qb_feature */
    const struct qb_float_kernels *floats;
    const struct qb_int8_kernels *int8;
    const struct qb_method *bf16; /* BF16 weights with bf16 activations; NULL to widen both */
};

/* Every tier of this build, slowest first. The first is portable C. */
extern const struct qb_tier qb_tiers[];
extern const size_t qb_tier_count;

/* For INT8 activations, the type is a tuned packed one. */
struct qb_method qb_tier_method(const struct qb_tier *tier, const struct qb_type *type,
                                enum qb_activations activations);

static inline bool qb_tier_runs_on(const struct qb_tier *tier, unsigned features)
{
    return (features & tier->needs) == tier->needs;
}

/* The fastest tier that `features` can run. */
const struct qb_tier *qb_tier_best(unsigned features);

/* The tier of that name, in any letter case, if `features` can run it. The error lists those that
 * they can. */
bool qb_tier_by_name(const char *name, unsigned features, const struct qb_tier **tier,
                     struct qb_error *error);

#endif
