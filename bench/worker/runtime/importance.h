/* An importance matrix, as llama.cpp has it: for each weight tensor, the squares of the activations
 * that met each column. A quantizer spends its precision where they are large. */
#ifndef QB_BENCH_WORKER_RUNTIME_IMPORTANCE_H
#define QB_BENCH_WORKER_RUNTIME_IMPORTANCE_H

#include "bench/abi/runtime.h"

struct importance {
    char tensor[128];
    size_t k, matrices;
    float values[]; /* k sums for each matrix, and then the rows that each has met */
};

/* It starts zeroed. */
struct imatrix {
    struct importance **items;
    size_t count;
};

void importance_free(struct imatrix *matrix);
void importance_add(struct imatrix *matrix, const struct runtime_product *product);

/* It was gathered on `chunks` sequences of `length` tokens. */
bool importance_write(const struct imatrix *matrix, const char *path, size_t chunks, size_t length,
                      struct qb_error *error);
/* From GGUF, or from llama-imatrix's older format. The sums become means. Free it in any case. */
bool importance_read(struct imatrix *matrix, const char *path, struct qb_error *error);

#endif
