/* A weight matrix and its answer keys: made when first needed, in memory that workers can read.
 *
 * A function that returns false has put the reason in its verdict. All exit if the file cannot be
 * read. */
#ifndef QB_BENCH_HOST_WEIGHTS_H
#define QB_BENCH_HOST_WEIGHTS_H

#include "bench/anatomy/matrices.h"
#include "bench/base/each.h"
#include "bench/base/fail.h"
#include "bench/gate/candidate.h"
#include "bench/host/shared.h"

/* Set the first five; zero the rest. */
struct weights {
    const struct qb_type *type; /* the file's rows are converted if theirs is another */
    const struct qb_gguf *file;
    struct matrix matrix; /* without a tensor, it has Gaussian values */
    uint64_t seed;
    size_t threads; /* to make things with */

    struct qb_tensor tensor;
    struct shared blocks;
    GSList *keys;         /* of struct shared */
    struct extent extent; /* once weights_extent() has found it */
    size_t users;         /* rows that still need it, where rows share it */
};

bool weights_are_converted(const struct weights *weights);
/* Whether there can be such a matrix. It costs nothing to ask. */
bool weights_are_possible(const struct weights *weights, struct qb_error *error);

/* The gate converts its samples with the scalar decoder, which thereby checks the tuned one. */
enum decoder { TUNED_DECODER, REFERENCE_DECODER };

/* Writes one row's blocks, whether or not the weights are loaded. Thread-safe. */
void weights_make_row(const struct weights *weights, size_t row, enum decoder decoder,
                      void *blocks);

/* Of all their values, whether or not they are loaded. */
struct extent weights_extent(struct weights *weights);

/* Sets `tensor` and `blocks`, unless they are set. */
bool weights_load(struct weights *weights, struct gate_verdict *verdict);
/* Fills `copy` with them in the layout that it names. Its data is to be freed, even on failure. */
bool weights_copy(struct weights *weights, struct qb_tensor *copy, struct gate_verdict *verdict);
/* The key for a backend's declared rounding, or NULL. */
const struct shared *weights_key(struct weights *weights, const struct candidate_plan *plan,
                                 struct gate_verdict *verdict);
/* Takes over a key, which lasts until they are unloaded. */
const struct shared *weights_keep_key(struct weights *weights, struct shared key);
void weights_unload(struct weights *weights);
/* Unloads them when the last of their users says so. */
void weights_let_go(struct weights *weights);

#endif
