/* One call of qb_gemm(), as the driver's files share it. */
#ifndef QB_KERNELS_PRODUCT_H
#define QB_KERNELS_PRODUCT_H

#include "kernels/gemm.h"
#include "kernels/shares.h"

/* Blocking, from the outside in. A batch of tokens, over a section of K, stays in cache. A strip of
 * panels, over a slab of K, is expanded once and then meets every tile of the batch. */
struct qb_blocking {
    size_t tiles, batches;
    size_t tile_tokens, fuller_tiles; /* the first few tiles have one token more */
    size_t section, slab;             /* in values of K: whole slabs, and whole blocks and runs */
    size_t spread;                    /* how many distant panels `gemv` reads at once */
    size_t lead;                      /* and how many bytes past the next block it prefetches */
};

static inline size_t qb_first_token(const struct qb_blocking *blocking, size_t tile)
{
    return tile * blocking->tile_tokens + qb_min(tile, blocking->fuller_tiles);
}

struct qb_product {
    const struct qb_kernel *kernel;
    const struct qb_tensor *weights;
    size_t m, n, k;
    size_t token_bytes; /* of packed x */
    float *y;
    struct qb_blocking blocking;
    struct qb_nbits nbits; /* the weights, if that is their layout */
};

/* One thread's memory. */
struct qb_scratch {
    const uint8_t *x; /* packed: for each tile, each run, each token */
    uint8_t *panel;   /* a slab of one panel, for weights that are not stored as panels */
    uint8_t *strip;   /* a slab of a strip, expanded */
};

/* `k` values from column `first` of the 16 rows from `row`, as a panel. */
const uint8_t *qb_product_panel(const struct qb_product *product, const struct qb_scratch *scratch,
                                size_t row, size_t first, size_t k);

/* Packs one token for the weights' kernels. */
void qb_product_pack(const struct qb_product *product, struct qb_pack_job job);

/* For a few tokens, where a tile is a single token and a strip a single panel. */
void qb_product_gemv(const struct qb_product *product, const struct qb_scratch *scratch,
                     struct qb_piece piece);

void qb_product_tiles(const struct qb_product *product, const struct qb_scratch *scratch,
                      struct qb_piece piece);

/* nbits_product.c: the same steps for weights in layout `nbits`. */
void qb_nbits_product_init(struct qb_product *product);
void qb_nbits_product_pack(const struct qb_product *product, struct qb_pack_job job);
void qb_nbits_product_gemv(const struct qb_product *product, const struct qb_scratch *scratch,
                           struct qb_piece piece);

#endif
