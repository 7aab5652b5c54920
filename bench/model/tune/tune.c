#include "bench/model/tune/tune.h"

#include <unistd.h>

#include "bench/base/shareable.h"
#include "bench/libbench/progress.h"
#include "bench/model/tune/finals.h"
#include "bench/model/tune/search.h"
#include "bench/model/tune/server.h"
#include "profiles/process.h"

enum { FEWEST_RATED_TOKENS = 16 };

static void refuse_what_cannot_be_tuned(const struct network *reference)
{
    if (!plugin_is_built(PLUGIN_LLAMA))
        die("this needs llama.cpp: `make deps peers llama-programs` builds it");
    if (!kind_reads_text(reference->kind))
        die("%s is %s, which llama-server does not serve", reference->path,
            model_kind_phrases[reference->kind]);
    if (network_is_synthetic(reference))
        die("%s has random weights, so its accuracy says nothing: give a trained model",
            reference->path);
    if (flag_given("--max-kl") && reference->kind != KIND_DECODER)
        die("--max-kl is for models that generate; for %s, give --min-ranking",
            model_kind_phrases[reference->kind]);
}

/* A usual search takes this many tokens through the model, at a usual core's pace. */
static double expected_seconds(const struct network *reference, const struct workload *workload,
                               size_t cores)
{
    static const double requests = 25, other_tokens = 25e3, weights_a_second = 2e10;
    const double tokens = requests * (double)(workload->prompt + workload->answer) + other_tokens;
    return tokens * (double)reference->elements / weights_a_second / pow((double)cores, 0.8);
}

static void check_texts(const struct conditions *conditions)
{
    const struct texts *texts = conditions->texts;
    if (gate_has_failed(&texts->verdict))
        die("%s: %s", conditions->reference->path, texts->verdict.reason.message);
    if (flag_given("--text") && texts->full.tokens.count < FEWEST_RATED_TOKENS &&
        texts->full.tokens.count < conditions->options->window)
        die("--text %s: its %zu tokens are too few to rate accuracy on", flag_text("--text"),
            texts->full.tokens.count);
}

static int search_and_keep(struct session *session, struct venue *venue, double deadline)
{
    struct standings standings = {venue, .deadline = deadline};
    lb_interrupt_after(deadline - qb_wall_seconds());
    search_run(&standings, &session->threads);
    /* The rows of the search take no time, but must get their turns. */
    lb_limit_time(session->suite, fmax(deadline - qb_wall_seconds(), 0) + 0.5);
    struct proposal *advised;
    const int status = finals_run(&standings, &session->rows, &advised);
    if (advised && status != STATUS_BAD_INPUT) {
        shelf_keep(&venue->shelf, advised->choices.ware);
        shareable_prefer(advised->choices.ware->name);
    }
    standings_close(&standings);
    return status == STATUS_OK && !advised ? STATUS_FAILED_CHECK : status;
}

int tune_run(struct session *session, const char *folder, double deadline)
{
    struct model_options options;
    model_read_options(session, &options);
    struct models models = models_open(session, &options);
    refuse_what_cannot_be_tuned(models.reference);
    const struct workload workload = workload_read(models.reference);
    lb_progress_expect(
        expected_seconds(models.reference, &workload, session->topology.usable_cores));
    options.window = workload.answer ? workload.prompt + workload.answer : 0;
    if (!options.imatrix)
        options.save_imatrix = interned("%s/.quantbench-%d.imatrix", folder, getpid());

    g_autoptr(GPtrArray) runtimes =
        plugins_find(&model_backend_kind, (const char *[]){PLUGIN_LLAMA, PLUGIN_LLAMA "+native"}, 2,
                     options.timeout, session->suite);
    struct texts texts =
        texts_open(models.reference, runtimes->pdata[0], &options, session->suite, session->seed);
    const struct conditions conditions = {&options,          session->suite,   &session->topology,
                                          session->seed,     models.reference, &texts,
                                          runtimes->pdata[0]};
    check_texts(&conditions);
    struct venue venue = {&conditions,
                          workload,
                          .accelerated = runtimes->pdata[1],
                          .server = server_find(),
                          .precision = session->rows.precision,
                          .handling_seconds = NAN};
    shelf_open(&venue.shelf, &conditions, &models, folder);

    const int status = search_and_keep(session, &venue, deadline);

    shelf_close(&venue.shelf);
    trace_free(&venue.reference);
    texts_close(&texts);
    models_close(&models);
    return status;
}
