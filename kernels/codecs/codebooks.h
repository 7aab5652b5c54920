/* The codebooks that the indices of the grid types select rows of. */
#ifndef QB_KERNELS_CODECS_CODEBOOKS_H
#define QB_KERNELS_CODECS_CODEBOOKS_H

#include <stdint.h>

/* A row is 16 bits: `columns` equal fields, lowest first, each an index into `levels`. */
struct qb_codebook {
    const uint16_t *rows;
    uint32_t columns;
    int8_t levels[8];
};

extern const struct qb_codebook qb_iq1_grid, qb_iq2_xxs_grid, qb_iq2_xs_grid, qb_iq2_s_grid,
    qb_iq3_xxs_grid, qb_iq3_s_grid;

#endif
