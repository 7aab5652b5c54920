/* What a diagnosis has to explain: some columns of a rejected output, the worst among them, and
 * the same columns of the backend's output for every other input of the gate. */
#ifndef QB_BENCH_GATE_EVIDENCE_H
#define QB_BENCH_GATE_EVIDENCE_H

#include "bench/gate/call.h"

enum {
    EVIDENCE_COLUMNS = 32,
    EVIDENCE_REJECTED = 8,
    EVIDENCE_TOKENS = EVIDENCE_REJECTED + GATE_INPUT_COUNT * GATE_ROWS,
};

struct evidence_token {
    enum gate_input pass;
    size_t index;       /* in its call */
    struct extent call; /* of that call's whole x */
    const float *x;
    float y[EVIDENCE_COLUMNS];
    float across[EVIDENCE_COLUMNS]; /* the same outputs, if y is taken for [n][m] */
    struct expected_row expected;
};

struct evidence {
    struct gate_case subject; /* but its key is for the sampled rows alone */
    struct arithmetic declared;
    size_t m, n, k;

    size_t columns, column[EVIDENCE_COLUMNS];
    struct qb_tensor rows; /* the weights of those columns */
    float *w;              /* the same, decoded */

    size_t tokens, rejected; /* the first are of the rejected call */
    struct evidence_token token[EVIDENCE_TOKENS];
    size_t written_tokens, written_columns; /* that call left the rest blank */

    struct gate_key *key;
    float *x;
};

/* `rejected` must be the candidate's last call, and y[token][column] its worst output. NULL if the
 * backend fails, or without memory. */
struct evidence *evidence_gather(const struct call *rejected, size_t token, size_t column);

/* The same columns, for the inputs and bounds of another declaration, and no rejected call. */
struct evidence *evidence_gather_again(const struct evidence *first,
                                       const struct arithmetic *declared);
void evidence_free(struct evidence *evidence);

/* Decodes the sampled rows of a matrix like the real one into `w`. */
void evidence_decode(const struct evidence *evidence, const struct qb_tensor *matrix, float *w);

/* Zero, or never written. */
bool evidence_is_blank(float y);

double evidence_dot(const float *w, const float *x, size_t k);

#endif
