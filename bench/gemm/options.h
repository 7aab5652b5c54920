/* quantbench-gemm's own flags. An empty list means that the flag was not given. */
#ifndef QB_BENCH_GEMM_OPTIONS_H
#define QB_BENCH_GEMM_OPTIONS_H

#include "bench/cli/kernel_flags.h"
#include "bench/host/lineup.h"

struct gemm_shape {
    size_t n, k;
};

struct gemm_options {
    struct cli_values types;       /* indices in qb_types */
    struct cli_values activations; /* of enum qb_activations */
    struct cli_values layouts;     /* of enum qb_layout */
    struct cli_values caches;      /* of enum warmth */
    struct cli_values tokens;
    struct gemm_shape shapes[CLI_MAX_ITEMS];
    size_t shape_count;
};

/* Exits on a mistake. */
void gemm_read_options(struct gemm_options *options);

bool gemm_has_layout(const struct gemm_options *options, enum qb_layout layout);

#endif
