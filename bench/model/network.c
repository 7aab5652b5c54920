#include "bench/model/network.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/anatomy/scan.h"
#include "bench/anatomy/settings.h"
#include "bench/base/fail.h"

/* Room for one more item. Capacities are powers of two. */
static void *grow(void *items, size_t count, size_t size)
{
    return (count & (count - 1)) == 0 ? reallocate(items, count ? 2 * count : 1, size) : items;
}

struct layer *network_begin_layer(struct network *network)
{
    if (network->layer_count == NETWORK_MAX_LAYERS)
        die("%s: it has more than %d layers", network->path, NETWORK_MAX_LAYERS);
    network->layers = grow(network->layers, network->layer_count, sizeof *network->layers);
    struct layer *layer = &network->layers[network->layer_count++];
    *layer = (struct layer){.first = network->matrix_count};
    return layer;
}

void network_add_matrix(struct network *network, struct matrix matrix)
{
    struct layer *layer = &network->layers[network->layer_count - 1];
    const size_t bytes = qb_type_bytes(matrix.tensor->tensor.type, matrix.n * matrix.k);
    network->matrices = grow(network->matrices, network->matrix_count, sizeof matrix);
    network->matrices[network->matrix_count++] = matrix;
    layer->count++;
    layer->elements += matrix.n * matrix.k;
    layer->stored_bytes += bytes;
    network->elements += matrix.n * matrix.k;
    network->stored_bytes += bytes;
}

static void forget_layers(struct network *network)
{
    for (size_t i = 0; i < network->layer_count; i++)
        for (size_t j = 0; j < LAYER_VECTORS; j++)
            free(network->layers[i].vectors[j].values);
    free(network->final_norm.values);
    free(network->layers);
    free(network->matrices);
    *network = (struct network){.path = network->path,
                                .file = network->file,
                                .architecture = network->architecture,
                                .kind = network->kind};
}

void network_open(struct network *network, const char *path)
{
    struct qb_error error;
    *network = (struct network){.path = path};
    if (!qb_gguf_open(&network->file, path, &error))
        die("%s", error.message);
    network->architecture = settings_architecture(&network->file);
    network->kind = anatomy_kind(&network->file);
    if (!kind_can_run(network->kind))
        die("%s is %s: it has no speed or quality of its own", path,
            model_kind_phrases[network->kind]);
    if (!network_read_transformer(network, &error)) {
        forget_layers(network);
        network->why_replay = error;
        network_list_matrices(network);
    }
    if (!network->matrix_count)
        die("%s: it holds no weight matrix", path);
    scan_before_measuring(&network->file);
    snprintf(network->name, sizeof network->name, "%.80s", basename(path));
}

void network_close(struct network *network)
{
    forget_layers(network);
    qb_gguf_close(&network->file);
}

static bool same_extents(const struct matrix *a, const struct matrix *b,
                         struct qb_error *difference)
{
    return (a->n == b->n && a->k == b->k) ||
           qb_fail(difference, "'%s' is %zux%zu in one and %zux%zu in the other",
                   (a->tensor ? a : b)->tensor->name, a->n, a->k, b->n, b->k);
}

bool network_matches(const struct network *a, const struct network *b, struct qb_error *difference)
{
    if (strcmp(a->architecture, b->architecture) != 0)
        return qb_fail(difference, "one is a '%s' and the other a '%s'", a->architecture,
                       b->architecture);
    if (a->kind != b->kind)
        return qb_fail(difference, "one is %s and the other %s", model_kind_phrases[a->kind],
                       model_kind_phrases[b->kind]);
    if (shape_is_replay(&a->shape) != shape_is_replay(&b->shape))
        return qb_fail(difference, "only one can be run: %s%s", a->why_replay.message,
                       b->why_replay.message);
    if (a->layer_count != b->layer_count)
        return qb_fail(difference, "one has %zu layers and the other %zu", a->layer_count,
                       b->layer_count);
    for (size_t i = 0; i < a->layer_count; i++)
        if (a->layers[i].count != b->layers[i].count)
            return qb_fail(difference, "layer %zu has %zu matrices in one and %zu in the other", i,
                           a->layers[i].count, b->layers[i].count);
    for (size_t i = 0; i < a->matrix_count; i++)
        if (!same_extents(&a->matrices[i], &b->matrices[i], difference))
            return false;
    return same_extents(&a->head, &b->head, difference);
}

size_t network_stand_in(const struct network *network, size_t index)
{
    const struct matrix *wanted = &network->matrices[index];
    for (size_t step = 0; step < network->matrix_count; step++) {
        const size_t at = (index + step) % network->matrix_count;
        const struct matrix *other = &network->matrices[at];
        if (other->n == wanted->n && other->k == wanted->k &&
            other->tensor->tensor.type == wanted->tensor->tensor.type &&
            !scan_rows_are_zero(&network->file, other->tensor, other->first_row, other->n))
            return at;
    }
    return index;
}

bool network_is_synthetic(const struct network *network)
{
    return qb_gguf_entry(&network->file, "quantbench.synthetic.seed") != NULL;
}

bool network_is_quantized(const struct network *network)
{
    for (size_t i = 0; i < network->matrix_count; i++)
        if (qb_type_is_packed(network->matrices[i].tensor->tensor.type))
            return true;
    return false;
}

double network_bits(const struct network *network)
{
    return 8 * (double)network->stored_bytes / (double)network->elements;
}

size_t network_sequence_limit(const struct network *network, size_t most)
{
    const double trained = setting_number(&network->file, "context_length", 0);
    return trained >= 1 && trained < (double)most ? (size_t)trained : most;
}
