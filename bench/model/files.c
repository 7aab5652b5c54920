/* The files of a run: its models, and the reference among them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/base/outputs.h"
#include "bench/model/model_run.h"
#include "kernels/memory.h"

static bool is_same_file(const struct network *a, const struct network *b)
{
    struct stat first, second;
    return fstat(a->file.shards[0].fd, &first) == 0 && fstat(b->file.shards[0].fd, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* A file that was given before, under whatever path, is not added again. */
static const struct network *add_network(struct model_run *run, const char *path)
{
    struct network *network = &run->networks[run->network_count];
    network_open(network, path);
    for (const struct network *other = run->networks; other < network; other++) {
        struct qb_error difference;
        if (is_same_file(other, network)) {
            network_close(network);
            return other;
        }
        if (!network_matches(other, network, &difference))
            die("%s and %s are not the same model: %s", other->path, path, difference.message);
        if (strcmp(other->name, network->name) == 0)
            snprintf(network->name, sizeof network->name, "%.80s#%u", basename(path),
                     (unsigned)run->network_count + 1);
    }
    run->network_count++;
    session_add_file(&run->session, &network->file);
    return network;
}

/* Returns how many of the networks compete. */
static size_t open_networks(struct model_run *run)
{
    const struct model_options *options = &run->options;
    run->networks = allocate(options->models.count + 2, sizeof *run->networks);
    run->reference = add_network(run, run->session.model_path);
    for (size_t i = 1; i < options->models.count; i++) {
        const struct network *network = add_network(run, options->models.items[i]);
        if (network_bits(network) > network_bits(run->reference))
            run->reference = network;
    }
    const size_t competing = run->network_count;
    if (options->reference)
        run->reference = add_network(run, options->reference);
    return competing;
}

static void check_output(const struct model_run *run, const char *flag, const char *path,
                         enum output_kind kind)
{
    if (path && shape_is_replay(&run->reference->shape))
        die("%s needs a forward pass, but %s", flag, run->reference->why_replay.message);
    output_claim(flag, path, kind);
}

bool model_is_quantized(const struct network *network)
{
    for (size_t i = 0; i < network->matrix_count; i++)
        if (qb_type_is_packed(network->matrices[i].tensor->tensor.type))
            return true;
    return false;
}

static const char *reference_kind(const struct network *network)
{
    if (network_is_synthetic(network))
        return "synthetic";
    return model_is_quantized(network) ? "quantized" : "float";
}

void model_note(struct model_run *run, const char *format, ...)
{
    char key[48], note[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    snprintf(key, sizeof key, "quality_note_%zu", ++run->note_count);
    lb_set_context(run->session.suite, key, note);
}

void model_write_notes(struct model_run *run)
{
    const struct network *reference = run->reference;
    const char *kind = reference_kind(reference);
    const bool has_native = model_selects(run, false);
    if (has_native && shape_is_replay(&reference->shape))
        model_note(run, "The native rows are matrix time only, with no verdict on quality, as %s.",
                   reference->why_replay.message);
    if (strcmp(kind, "synthetic") == 0)
        model_note(run, "The reference has synthetic weights: a trained model loses a "
                        "different amount, and no row is lossless.");
    if (strcmp(kind, "quantized") == 0)
        model_note(run,
                   "The reference is itself quantized (%.1f bits): each loss is on top of its "
                   "own, and no row is lossless. Give an F16 file as --reference.",
                   network_bits(reference));
    if (has_native && run->depth < reference->layer_count)
        model_note(run, "Native quality is that of the first %zu of %zu layers, not of the model.",
                   run->depth, reference->layer_count);
    lb_set_context(run->session.suite, "reference", reference->name);
    lb_set_context(run->session.suite, "reference_weights", kind);
}

size_t model_open_files(struct model_run *run)
{
    const size_t files = open_networks(run), layers = run->reference->layer_count;
    run->depth = run->options.layers ? qb_min(run->options.layers, layers) : layers;
    check_output(run, "--save-tokens", run->options.save_tokens, OUTPUT_TOKENS);
    check_output(run, "--save-logits", run->options.save_logits, OUTPUT_LOGITS);
    if (!run->options.tokens.count)
        run->options.tokens = run->reference->kind == KIND_DECODER
                                  ? (struct cli_values){2, {1, 512}}
                                  : (struct cli_values){1, {512}};
    return files;
}

void model_close_files(struct model_run *run)
{
    for (size_t i = 0; i < run->network_count; i++)
        network_close(&run->networks[i]);
    free(run->networks);
}
