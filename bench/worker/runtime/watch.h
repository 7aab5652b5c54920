/* The gate inside a runtime's pass: samples of each weight product, against the file's bytes, and
 * of each attention that a backend inside the runtime computes. */
#ifndef QB_BENCH_WORKER_RUNTIME_WATCH_H
#define QB_BENCH_WORKER_RUNTIME_WATCH_H

#include "bench/abi/runtime.h"
#include "bench/gate/verdict.h"
#include "bench/worker/runtime/importance.h"
#include "kernels/random.h"
#include "loaders/gguf.h"

struct watch {
    struct runtime_watcher watcher; /* first, so that it leads back to its watch */
    const struct qb_gguf *file;
    struct qb_random random;
    struct gate_verdict *verdict;

    /* Optional: gets the activations of the last product that has `rows` rows; or, over several
     * micro-batches, of those with an output for each word of the vocabulary. */
    float *hidden;
    size_t rows, width, vocabulary, head_rows;
    struct imatrix *importances; /* optional: gets the squares of all activations */

    size_t products;
    double multiply_adds, inner_multiply_adds; /* as in a runtime_result */
};

struct watch watch_over(const struct qb_gguf *file, uint64_t seed, struct gate_verdict *verdict);

#endif
