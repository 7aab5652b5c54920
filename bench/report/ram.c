/* How much memory it takes to run the model. */
#include <math.h>

#include "bench/report/sections.h"

/* A runtime's RAM; or else the weights and attention's cache. */
static double bytes_needed(const struct result *result)
{
    return result->in_runtime.yes ? result_ram(result)
                                  : result->weight_bytes + fmax(result->kv_cache_bytes, 0);
}

/* Without advice, it is the user's own file that they would run; failing that, the fastest. */
static const struct entry *entry_to_run(const struct choice *choice)
{
    if (choice->best || !choice->races->leader)
        return choice->best;
    FOR_EACH_IN(const struct entry *, entry, choice->entries)
        if (entry_case(entry)->is_the_file.yes)
            return entry;
    return entry_of(choice, choice->races->leader);
}

/* In the phase that needs most, of those that it can serve; or NULL. */
static const struct result *largest_case(const struct entry *entry, size_t phases)
{
    const struct result *largest = NULL;
    for (size_t i = 0; entry && i < phases; i++) {
        const struct result *result = entry->cases[i];
        if (result_has_passed(result) && !result->fits.no &&
            bytes_needed(result) > (largest ? bytes_needed(largest) : 0))
            largest = result;
    }
    return largest;
}

static void add_need(struct qb_document *document, const struct result *result)
{
    const char *file = interned("%s%s%s", *result->file ? result->file : "it",
                                result->is_the_file.yes ? "" : " as ",
                                result->is_the_file.yes ? "" : result->config);
    const char *needed = text_size(bytes_needed(result)),
               *weights = text_size(result->weight_bytes);
    const bool is_served = !isnan(result->server_rss_bytes);
    if (result->in_runtime.yes)
        qb_add_block(document, QB_ANSWER,
                     "%s takes %s%s to %s %s at a context of %g tokens; the weights are %s.",
                     result->backend, is_served ? "up to " : "", needed,
                     is_served ? "serve" : "run", result->config, result->context_size, weights);
    else if (result->kv_cache_bytes > 0)
        qb_add_block(
            document, QB_ANSWER,
            "Running %s takes at least %s: %s of weights, and attention's cache for %g tokens.",
            file, needed, weights, result->tokens + fmax(result->context_tokens, 0));
    else
        qb_add_block(document, QB_ANSWER, "Running %s takes at least the %s of its weights.", file,
                     weights);
}

/* Of the configurations that are too large for any phase, it gives the smallest's size. */
static void add_misfits(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    double least = INFINITY, room = 0;
    FOR_EACH_IN(const struct result *, result, run->results) {
        const bool is_misfit = result->kind == RESULT_MODEL && result->fits.no;
        const char *name = is_misfit ? name_of_entry(run->judgement, result) : NULL;
        if (!name || g_ptr_array_find(names, name, NULL))
            continue;
        add_text(names, name);
        least = fmin(least, bytes_needed(result));
        room = result->fit_in_bytes;
    }
    if (names->len)
        qb_add_block(document, QB_WARNING,
                     "The model does not fit in %s of memory (%s): with its key-value cache it "
                     "needs at least %s. Such speeds hold only on a larger machine, for which "
                     "--fit-in gives an answer.",
                     text_size(room), list_in_words(names), text_size(least));
}

void report_running(struct qb_document *document, const struct run *run, bool in_full)
{
    (void)in_full;
    const struct result *largest = NULL;
    FOR_EACH_IN(const struct choice *, choice, run->judgement->choices)
        largest =
            largest ? largest : largest_case(entry_to_run(choice), run->judgement->phases->len);
    if (largest)
        add_need(document, largest);
    add_misfits(document, run);
}
