#include "bench/worker/runtime/importance.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "kernels/memory.h"
#include "loaders/gguf_writer.h"

#define SUMS ".in_sum2"
#define COUNTS ".counts"

enum { MOST_VALUES = 1 << 26 }; /* of one tensor */

static struct importance *add_tensor(struct imatrix *matrix, const char *name, size_t k,
                                     size_t matrices)
{
    struct importance *added = allocate(1, sizeof *added + (k + 1) * matrices * sizeof(float));
    matrix->items = reallocate(matrix->items, matrix->count + 1, sizeof(void *));
    matrix->items[matrix->count++] = added;
    snprintf(added->tensor, sizeof added->tensor, "%s", name);
    added->k = k;
    added->matrices = matrices;
    return added;
}

void importance_free(struct imatrix *matrix)
{
    for (size_t i = 0; i < matrix->count; i++)
        free(matrix->items[i]);
    free(matrix->items);
    *matrix = (struct imatrix){0};
}

static float *counts_of(struct importance *importance)
{
    return importance->values + importance->k * importance->matrices;
}

/* As in llama-imatrix, only the layers' weights get any. */
void importance_add(struct imatrix *matrix, const struct runtime_product *product)
{
    struct importance *own = NULL;
    if (strncmp(product->tensor, "blk.", strlen("blk.")) != 0)
        return;
    for (size_t i = 0; i < matrix->count && !own; i++)
        if (strcmp(matrix->items[i]->tensor, product->tensor) == 0)
            own = matrix->items[i];
    own = own ? own : add_tensor(matrix, product->tensor, product->k, product->matrices);
    for (size_t i = 0; own->k == product->k && i < product->rows; i++) {
        const struct runtime_row row = product->row(product, i);
        if (!row.x || row.matrix >= own->matrices)
            continue;
        for (size_t j = 0; j < own->k; j++)
            own->values[row.matrix * own->k + j] += row.x[j] * row.x[j];
        counts_of(own)[row.matrix]++;
    }
}

/* ---- Writing. Each tensor becomes two: its sums, and its counts. ---- */

static bool fill(void *matrix, size_t index, size_t first, size_t count, void *values,
                 struct qb_error *error)
{
    (void)error;
    struct importance *own = ((const struct imatrix *)matrix)->items[index / 2];
    memcpy(values, (index % 2 ? counts_of(own) : own->values) + first, count * sizeof(float));
    return true;
}

bool importance_write(const struct imatrix *matrix, const char *path, size_t chunks, size_t length,
                      struct qb_error *error)
{
    const struct qb_gguf_entry entries[] = {
        {"general.type", QB_GGUF_STRING, .text = "imatrix"},
        {"imatrix.datasets", QB_GGUF_ARRAY, QB_GGUF_STRING, .text = "quantbench's sample"},
        {"imatrix.chunk_count", QB_GGUF_U32, .natural = chunks},
        {"imatrix.chunk_size", QB_GGUF_U32, .natural = length}};
    const size_t count = 2 * matrix->count;
    struct qb_gguf_tensor *tensors = allocate(count + 1, sizeof *tensors);
    char(*names)[sizeof(*matrix->items)->tensor + sizeof SUMS] = allocate(count + 1, sizeof *names);
    bool written = count || qb_fail(error, "its layers show no weight product");
    for (size_t i = 0; written && i < count; i++) {
        const struct importance *own = matrix->items[i / 2];
        tensors[i].name = names[i];
        stpcpy(stpcpy(names[i], own->tensor), i % 2 ? COUNTS : SUMS);
        written = qb_matrix_init(&tensors[i].tensor, qb_type_by_id(QB_F32), QB_LAYOUT_ROWS,
                                 own->matrices, i % 2 ? 1 : own->k, error);
    }
    const struct qb_gguf_contents contents = {entries, QB_COUNT(entries), NULL, tensors, count,
                                              fill,    (void *)matrix};
    written = written && qb_gguf_write(path, &contents, error);
    free(names);
    free(tensors);
    return written;
}

/* ---- Reading ---- */

static bool read_tensor(struct imatrix *matrix, const struct qb_gguf *file,
                        const struct qb_gguf_tensor *sums, struct qb_error *error)
{
    char name[QB_GGUF_MAX_NAME + 1];
    const int stem = (int)strlen(sums->name) - (int)strlen(SUMS);
    if (stem < 0 || strcmp(sums->name + stem, SUMS) != 0)
        return true;
    snprintf(name, sizeof name, "%.*s" COUNTS, stem, sums->name);
    const struct qb_gguf_tensor *counts = qb_gguf_find(file, name);
    const size_t values = sums->tensor.elements, matrices = counts ? counts->tensor.elements : 0;
    if (!matrices || values > MOST_VALUES || values < matrices || values % matrices ||
        sums->stored_type != QB_F32 || counts->stored_type != QB_F32)
        return qb_fail(error, "its sums and counts of %.*s do not match", stem, name);
    name[stem] = '\0';
    struct importance *own = add_tensor(matrix, name, values / matrices, matrices);
    return qb_gguf_read(file, sums, 0, values, own->values, error) &&
           qb_gguf_read(file, counts, 0, matrices, counts_of(own), error);
}

static bool read_gguf(struct imatrix *matrix, const char *path, struct qb_error *error)
{
    struct qb_gguf file;
    bool is_read = qb_gguf_open(&file, path, error);
    for (size_t i = 0; is_read && i < file.tensor_count; i++)
        is_read = read_tensor(matrix, &file, &file.tensors[i], error);
    qb_gguf_close(&file);
    return is_read;
}

/* The length of a name, the name, the count, the number of sums, and the sums. */
static bool read_older_tensor(struct imatrix *matrix, FILE *file)
{
    char name[sizeof(struct importance){0}.tensor] = "";
    uint32_t length, sizes[2];
    if (!fread(&length, sizeof length, 1, file) || length >= sizeof name ||
        !fread(name, length, 1, file) || !fread(sizes, sizeof sizes, 1, file) ||
        sizes[1] > MOST_VALUES)
        return false;
    struct importance *own = add_tensor(matrix, name, sizes[1], 1);
    *counts_of(own) = (float)qb_max(sizes[0], 1);
    return fread(own->values, own->k * sizeof(float), 1, file);
}

/* An expert that no token has chosen gets the same importance everywhere. */
static bool take_means(struct importance *own, struct qb_error *error)
{
    for (size_t i = 0; i < own->k * own->matrices; i++) {
        const float count = counts_of(own)[i / own->k];
        own->values[i] = count > 0 ? own->values[i] / count : 1;
        if (!isfinite(own->values[i]))
            return qb_fail(error, "it has NaN or infinity for %s", own->tensor);
    }
    return true;
}

bool importance_read(struct imatrix *matrix, const char *path, struct qb_error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return qb_fail(error, "%s", strerror(errno));
    uint32_t start = 0; /* of the older format, it is the number of tensors */
    const bool is_gguf = fread(&start, sizeof start, 1, file) && memcmp(&start, "GGUF", 4) == 0;
    bool is_read = !is_gguf || read_gguf(matrix, path, error);
    for (size_t i = 0; !is_gguf && is_read && i < start; i++)
        is_read = read_older_tensor(matrix, file) ||
                  qb_fail(error, "it is no importance matrix, or is cut short");
    fclose(file);
    for (size_t i = 0; is_read && i < matrix->count; i++)
        is_read = take_means(matrix->items[i], error);
    return is_read && (matrix->count || qb_fail(error, "it is no importance matrix"));
}
