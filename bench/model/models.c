#include "bench/model/models.h"

#include <string.h>
#include <sys/stat.h>

#include "bench/model/note.h"
#include "bench/results/result.h"

static bool is_same_file(const struct network *a, const struct network *b)
{
    struct stat first, second;
    return fstat(a->file.shards[0].fd, &first) == 0 && fstat(b->file.shards[0].fd, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* A file that was given before, under whatever path, is not added again. */
static const struct network *add_network(struct models *models, struct session *session,
                                         const char *path)
{
    struct network *network = &models->networks[models->count];
    network_open(network, path);
    for (const struct network *other = models->networks; other < network; other++) {
        struct qb_error difference;
        if (is_same_file(other, network)) {
            network_close(network);
            return other;
        }
        if (!network_matches(other, network, &difference))
            die("%s and %s are not the same model: %s", other->path, path, difference.message);
        if (strcmp(other->name, network->name) == 0)
            snprintf(network->name, sizeof network->name, "%.80s#%u", basename(path),
                     (unsigned)models->count + 1);
    }
    models->count++;
    session_add_file(session, &network->file);
    return network;
}

static void describe_reference(struct lb_suite *suite, const struct network *reference)
{
    const char *kind = "float";
    if (network_is_synthetic(reference)) {
        kind = "synthetic";
        model_note(suite, "The weights are synthetic: a trained model loses a different amount.");
    } else if (network_is_quantized(reference)) {
        kind = "quantized";
        model_note(suite, interned("The reference is itself quantized (%.1f bits): each loss is on "
                                   "top of its own. Give an F16 file as --reference.",
                                   network_bits(reference)));
    }
    lb_set_context(suite, CONTEXT_KEY(reference), reference->name);
    lb_set_context(suite, CONTEXT_KEY(reference_weights), kind);
}

struct models models_open(struct session *session, const struct model_options *options)
{
    struct models models = {.networks =
                                allocate(options->models.count + 2, sizeof(struct network))};
    models.reference = add_network(&models, session, session->model_path);
    for (size_t i = 1; i < options->models.count; i++) {
        const struct network *network = add_network(&models, session, options->models.items[i]);
        if (network_bits(network) > network_bits(models.reference))
            models.reference = network;
    }
    models.competing = models.count;
    if (options->reference)
        models.reference = add_network(&models, session, options->reference);
    describe_reference(session->suite, models.reference);
    return models;
}

void models_close(struct models *models)
{
    for (size_t i = 0; i < models->count; i++)
        network_close(&models->networks[i]);
    free(models->networks);
}
