/* A safetensors writer. The arrays are declared first and then filled in any order. The header is
 * written last, so that its metadata can say what was found on the way. */
#ifndef QB_LOADERS_SAFETENSORS_H
#define QB_LOADERS_SAFETENSORS_H

#include <jansson.h>

#include "kernels/tensor.h"
#include "loaders/output.h"

/* The format's own reader refuses a longer header. */
enum { QB_SAFETENSORS_MAX_HEADER = 100 * 1000 * 1000 };

/* Zero it first, and close it whatever happens. */
struct qb_safetensors {
    json_t *header, *metadata;
    uint64_t header_bytes;
    struct qb_output output;
};

struct qb_safetensors_array {
    const char *dtype; /* "F32", "U8" and so on */
    size_t item_bytes;
    size_t rank, shape[QB_MAX_RANK]; /* outermost first */
};

/* Below, an array or a key is called `name` followed by `suffix`, in UTF-8. */

bool qb_safetensors_declare(struct qb_safetensors *file, const char *name, const char *suffix,
                            const struct qb_safetensors_array *array, struct qb_error *error);

/* Sets a metadata key. Once the file is open, a value may only be replaced by one no longer. */
bool qb_safetensors_note(struct qb_safetensors *file, const char *name, const char *suffix,
                         const char *value, struct qb_error *error);

/* Ends the declarations. The file appears whole, on commit, or not at all. */
bool qb_safetensors_open(struct qb_safetensors *file, const char *path, struct qb_error *error);

/* Writes `size` bytes from byte `at` of a declared array. */
bool qb_safetensors_write(struct qb_safetensors *file, const char *name, const char *suffix,
                          uint64_t at, const void *bytes, size_t size, struct qb_error *error);

bool qb_safetensors_commit(struct qb_safetensors *file, struct qb_error *error);
void qb_safetensors_close(struct qb_safetensors *file);

#endif
