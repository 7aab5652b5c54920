/* The steps of a product in which layout `nbits` differs from the others. */
#include "kernels/product.h"
#include "kernels/simd/compiler.h"

void qb_nbits_product_init(struct qb_product *product)
{
    const struct qb_kernel *kernel = product->kernel;
    product->nbits = qb_tensor_nbits(product->weights);
    if (product->m == 1)
        product->token_bytes = kernel->nbits->token_bytes(&product->nbits);
}

/* Four bytes of codes are unpacked as the lowest code of each byte, then the next, and so on. */
INLINE void order_like_codes(size_t per_byte, const float *restrict x, size_t count,
                             float *restrict ordered)
{
    for (size_t word = 0; word < count; word += 4 * per_byte) {
        UNROLL
        for (size_t i = 0; i < 4 * per_byte; i++)
            ordered[word + i] = x[word + i % 4 * per_byte + i / 4];
    }
}

void qb_nbits_product_pack(const struct qb_product *product, struct qb_pack_job job)
{
    const struct qb_kernel *kernel = product->kernel;
    const unsigned bits = product->nbits.format.bits;
    if (product->m == 1) {
        kernel->nbits->pack_token(&product->nbits, &job);
        return;
    }
    float ordered[16 * QB_RUN];
    for (size_t first = 0; first < job.k; first += QB_COUNT(ordered)) {
        struct qb_pack_job part = job;
        part.k = qb_min(QB_COUNT(ordered), job.k - first);
        part.x = bits == 8 ? job.x + first : ordered;
        part.out += first / QB_RUN * job.stride;
        if (bits == 4)
            order_like_codes(2, job.x + first, part.k, ordered);
        else if (bits == 2)
            order_like_codes(4, job.x + first, part.k, ordered);
        kernel->method.pack(&part);
    }
}

void qb_nbits_product_gemv(const struct qb_product *product, const struct qb_scratch *scratch,
                           struct qb_piece piece)
{
    const struct qb_kernel *kernel = product->kernel;
    const size_t first = piece.first_strip * QB_PANEL_ROWS;
    const struct qb_nbits rows = qb_nbits_rows(
        &product->nbits, first, qb_min(piece.strips * QB_PANEL_ROWS, product->n - first));
    kernel->nbits->gemv(&rows, scratch->x, product->y + first);
}
