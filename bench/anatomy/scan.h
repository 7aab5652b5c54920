/* Reading all of a model's values, to find the tensors that are damaged or blank. These functions
 * exit if the file cannot be read. */
#ifndef QB_BENCH_ANATOMY_SCAN_H
#define QB_BENCH_ANATOMY_SCAN_H

#include "loaders/gguf.h"

enum flaw { FLAW_NON_FINITE, FLAW_ZERO, FLAW_COUNT };

/* A tensor is judged matrix by matrix, so that one expert of a stack can be named. */
struct tensor_scan {
    size_t matrices; /* 1 unless it is a stack */
    struct {
        size_t count, first;
    } flawed[FLAW_COUNT];
};

/* One for each tensor, to free(). */
struct tensor_scan *scan_model(const struct qb_gguf *model);

/* "'blk.0.ffn_up_exps.weight' holds NaN or infinity in expert 20 of its 32". */
const char *scan_describe(const struct qb_gguf_tensor *tensor, const struct tensor_scan *scan,
                          enum flaw flaw);

/* Exits if a tensor is not finite, and warns of the first that is all zero. The programs that this
 * one then starts do not scan the same file again. */
void scan_before_measuring(const struct qb_gguf *model);
/* That warning, or "" if there was none; NULL if the file has not been scanned. */
const char *scan_warning(const struct qb_gguf *model);

/* Whether these rows are all zero, so that a product with them would prove nothing. It stops at the
 * first value that is not. */
bool scan_rows_are_zero(const struct qb_gguf *model, const struct qb_gguf_tensor *tensor,
                        size_t first_row, size_t rows);

#endif
