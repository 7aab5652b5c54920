/* A GGUF file seen as layers of matrices: a transformer that can be run, or else a list to replay.
 */
#ifndef QB_BENCH_MODEL_NETWORK_H
#define QB_BENCH_MODEL_NETWORK_H

#include "bench/anatomy/matrices.h"
#include "bench/worker/forward/forward_job.h"

enum { NETWORK_MAX_LAYERS = 4096 };

struct vector {
    float *values; /* NULL if the model has none */
    size_t count;
};

struct layer {
    size_t first, count; /* among the network's matrices */
    size_t elements, stored_bytes;
    struct vector vectors[LAYER_VECTORS];
};

struct network {
    const char *path;
    char name[96]; /* the file's, distinct within a run */
    struct qb_gguf file;
    const char *architecture;
    enum model_kind kind;
    struct shape shape;
    struct qb_error why_replay;

    struct layer *layers;
    struct matrix *matrices;
    size_t layer_count, matrix_count;
    size_t elements, stored_bytes; /* of all layers */
    /* Of 0 rows where there is none: a replayed model has no embedding, and an encoder no head.
     * The head of a reranker that can be run is its classifier. */
    struct matrix embedding, head;
    struct vector final_norm;
};

/* Exits if the file is unreadable, is of a kind that cannot run, holds no matrix, or holds a value
 * that is not finite. Warns of tensors that are all zero. */
void network_open(struct network *network, const char *path);
void network_close(struct network *network);

/* Whether both are one model, perhaps in different types. */
bool network_matches(const struct network *a, const struct network *b, struct qb_error *difference);

/* A product with zeros proves nothing. So this gives the index of a matrix to check in place of
 * that one: itself, or if it is all zero, another of its shape and type that is not. */
size_t network_stand_in(const struct network *network, size_t index);

/* Whether `quantbench synth` made it: random weights, in some layers of a deeper model. */
bool network_is_synthetic(const struct network *network);

bool network_is_quantized(const struct network *network);
/* The bits that a weight takes in the file, on average. */
double network_bits(const struct network *network);

/* For transformer.c and replay.c. Matrices go to the last layer begun. */
struct layer *network_begin_layer(struct network *network);
void network_add_matrix(struct network *network, struct matrix matrix);

/* transformer.c: false, with the reason, for a model whose forward pass we cannot run. */
bool network_read_transformer(struct network *network, struct qb_error *reason);
/* replay.c */
void network_list_matrices(struct network *network);

/* The most tokens in a sequence that the model was trained for, up to `most`. */
size_t network_sequence_limit(const struct network *network, size_t most);

#endif
