/* The answer of `tune`: what to serve, what to expect of it, and what each choice gained. */
#include "bench/results/deployment.h"

#include <math.h>
#include <string.h>

#include "bench/report/sections.h"

static const char *served_file_in_words(const struct result *result)
{
    return result->is_the_file.yes
               ? result->file
               : interned("%s%s", result->config, result->imatrix.yes ? " (imatrix)" : "");
}

static const char *loss_in_words(const struct result *result, bool in_full)
{
    if (!isnan(result->kl_divergence) && in_full && !isnan(result->kl_divergence_low))
        return interned("%.4f [%.4f, %.4f]", result->kl_divergence, result->kl_divergence_low,
                        result->kl_divergence_high);
    return !isnan(result->kl_divergence)    ? interned("%.4f", result->kl_divergence)
           : !isnan(result->kendall_tau)    ? interned("%.3f", result->kendall_tau)
           : !isnan(result->quality_cosine) ? interned("%.5f", result->quality_cosine)
                                            : "unknown";
}

static const char *measure_of(const struct result *result)
{
    return result->answer_tokens > 0 ? "KL" : isnan(result->kendall_tau) ? "cosine" : "tau";
}

static const char *three_digits(double value)
{
    return interned(value < 100 ? "%.3g" : "%.0f", value);
}

static const char *ram_in_words(const struct result *result)
{
    return interned("%s%.0f MiB", result->served.yes ? "" : "about ",
                    ceil(in_mib(result->peak_rss_bytes)));
}

/* ---- What to expect ---- */

static const char *workload_in_words(const struct result *result)
{
    const char *clients = text_count(result->slots, "client");
    return result->answer_tokens > 0
               ? interned("%s, with prompts of %g tokens and answers of %g", clients,
                          result->tokens, result->answer_tokens)
               : interned("%s, with passages of %g tokens", clients, result->tokens);
}

static void add_expectation(struct qb_document *document, const struct result *own,
                            const struct result *stock)
{
    enum { WAIT, RATE, RAM, LOSS, FIGURES };
    const char *words[2][FIGURES], *beside[FIGURES];
    for (size_t i = 0; i < 2; i++) {
        const struct result *side = i && stock ? stock : own;
        words[i][WAIT] = interned("%s s", three_digits(side->median.seconds_to_first_token));
        words[i][RATE] = three_digits(side->median.tokens_per_second);
        words[i][RAM] = ram_in_words(side);
        words[i][LOSS] = loss_in_words(side, !i);
    }
    for (size_t i = 0; i < FIGURES; i++)
        beside[i] = stock && stock != own ? interned(" (baseline: %s)", words[1][i]) : "";
    const bool generates = own->answer_tokens > 1;
    qb_add_block(
        document, QB_PARAGRAPH,
        "For %s, expect %s after %s%s%s. The server peaks at %s%s, and its %s is %s%s.",
        workload_in_words(own), generates ? "the first token" : "a result", words[0][WAIT],
        beside[WAIT],
        generates ? interned(", then %s tokens a second for each%s", words[0][RATE], beside[RATE])
                  : "",
        words[0][RAM], beside[RAM], measure_of(own), words[0][LOSS], beside[LOSS]);
}

static void add_caveats(struct qb_document *document, const struct run *run,
                        const struct result *result)
{
    if (result->workload_assumed.yes)
        qb_add_block(document, QB_NOTE, "No workload was given, so this assumes %s: set %s.",
                     result->answer_tokens > 0 ? "a chat" : "short passages",
                     result->answer_tokens > 0 ? "--prompt, --answer and --slots"
                                               : "--prompt and --slots");
    if (!result->served.yes)
        qb_add_block(document, QB_WARNING, "The RAM is an estimate with a margin, as %s.",
                     result->why_not_served);
    if (isnan(result->handling_seconds))
        qb_add_block(document, QB_NOTE,
                     "The rate is the model's alone, without the server's HTTP and sampling.");
    else
        qb_add_block(document, QB_NOTE,
                     "The server's HTTP and sampling take %.0f%% of its time, and are in the rate.",
                     100 * result->handling_seconds * fmax(result->answer_tokens, 1) /
                         result->median.seconds);
    if (*result->warning)
        qb_add_block(document, QB_WARNING, "%s.", result->warning);
    if (result->answer_tokens > 0 && result->quality_depth < result->tokens + result->answer_tokens)
        qb_add_block(document, QB_WARNING,
                     "The text has only %g tokens, so accuracy was rated at that depth, and not at "
                     "%g: give a longer --text.",
                     result->quality_depth, result->tokens + result->answer_tokens);
    FOR_EACH_IN(const char *, note, run->notes)
        qb_add_block(document, QB_NOTE, "%s", note);
}

static void add_answer(struct qb_document *document, const struct deployment *found)
{
    const struct result *answer = found->answer, *stock = found->baseline;
    const char *against =
        !stock ? ""
        : answer == stock
            ? ". Nothing that was tried does better than this plain server"
            : interned(". The baseline, %s in a plain server, does %s: a gain of %s",
                       served_file_in_words(stock), three_digits(stock->median.requests_per_minute),
                       lb_format_ratio(speedup(answer, stock)).text);
    qb_add_block(document, QB_ANSWER, "Serve %s, for %s requests a minute%s%s.",
                 served_file_in_words(answer), three_digits(answer->median.requests_per_minute),
                 mark_if_disturbed(answer->disturbed.yes), against);
    qb_add_block(document, QB_COMMAND, "%s", answer->serve_command);
}

static void add_remedies(struct qb_document *document, const struct result *nearest)
{
    if (deployment_defect(nearest) != DEFECT_TOO_LARGE) {
        qb_add_block(document, QB_FAILURE,
                     "Nothing that was tried is known to be accurate enough. The nearest is %s, "
                     "with a %s of %s.",
                     served_file_in_words(nearest), measure_of(nearest),
                     loss_in_words(nearest, false));
        return;
    }
    const struct remedies remedies = deployment_remedies(nearest);
    g_autoptr(GString) ways = g_string_new(NULL);
    g_string_printf(ways, "%.0f MiB", ceil(in_mib(remedies.bytes)));
    if (remedies.slots > 0)
        g_string_append_printf(ways, ", or --slots %g", remedies.slots);
    if (remedies.tokens_in_a_slot > 0)
        g_string_append_printf(ways, ", or at most %g tokens in a prompt with its answer",
                               remedies.tokens_in_a_slot);
    qb_add_block(document, QB_FAILURE,
                 "Nothing that is accurate enough fits in %.0f MiB. The nearest is %s%s, which "
                 "needs %s.",
                 in_mib(nearest->fit_in_bytes), served_file_in_words(nearest),
                 nearest->answer_tokens > 0 ? interned(" with a %s cache", nearest->cache_type)
                                            : "",
                 ways->str);
}

/* ---- What each choice gained ---- */

static const char *changes_in_words(const struct result *result, const struct result *from)
{
    g_autoptr(GPtrArray) changes = g_ptr_array_new();
    if (result->accelerated.yes != from->accelerated.yes)
        add_text(changes, result->accelerated.yes ? "our kernels" : "ggml's kernels");
    if (!g_str_equal(result->config, from->config))
        add_text(changes, served_file_in_words(result));
    else if (result->imatrix.yes != from->imatrix.yes)
        add_text(changes, result->imatrix.yes ? "an importance matrix" : "no importance matrix");
    if (!g_str_equal(result->cache_type, from->cache_type))
        add_text(changes, interned("the %s cache", result->cache_type));
    if (result->ubatch != from->ubatch)
        add_text(changes, interned("-ub %g", result->ubatch));
    if (result->flash_attention.yes != from->flash_attention.yes)
        add_text(changes, result->flash_attention.yes ? "-fa on" : "-fa off");
    if (result->compute_threads != from->compute_threads)
        add_text(changes, interned("-t %g", result->compute_threads));
    if (result->batch_threads != from->batch_threads)
        add_text(changes, interned("-tb %g", result->batch_threads));
    return list_in_words(changes);
}

static const char *effect_in_words(const struct result *result, const struct result *from)
{
    g_autoptr(GPtrArray) effects = g_ptr_array_new();
    const double more = in_mib(result->peak_rss_bytes - from->peak_rss_bytes);
    add_text(effects, interned("%.2fx the speed", result->gain));
    if (fabs(more) > in_mib(from->peak_rss_bytes) * (DEPLOYMENT_HEADROOM - 1))
        add_text(effects, interned("%.0f MiB %s", fabs(more), more > 0 ? "more" : "less"));
    if (!g_str_equal(loss_in_words(result, false), loss_in_words(from, false)))
        add_text(effects, interned("a %s of %s in place of %s", measure_of(result),
                                   loss_in_words(result, false), loss_in_words(from, false)));
    return list_in_words(effects);
}

/* Each leader names the one that it overtook. */
void report_deployment_gains(struct qb_document *document, const struct run *run, bool in_full)
{
    g_autoptr(GPtrArray) leaders = g_ptr_array_new();
    for (const struct result *leader = deployment_of(run->results).answer;
         leader && in_full && !g_ptr_array_find(leaders, leader, NULL);
         leader = leader->baseline.yes ? NULL : run_find(run, leader->rival))
        g_ptr_array_insert(leaders, 0, (void *)leader);
    for (size_t i = 1; i < leaders->len; i++)
        qb_add_block(document, QB_PARAGRAPH, "With %s: %s.",
                     changes_in_words(leaders->pdata[i], leaders->pdata[i - 1]),
                     effect_in_words(leaders->pdata[i], leaders->pdata[i - 1]));

    g_autoptr(GPtrArray) losers = g_ptr_array_new();
    FOR_EACH_IN(const struct result *, result, run->results) {
        const struct result *rival = run_find(run, result->rival);
        if (!leaders->len || !rival || !result_has_passed(result) ||
            g_ptr_array_find(leaders, result, NULL))
            continue;
        const char *defect = defect_in_words(deployment_defect(result));
        add_text(losers, interned("%s (%s)", changes_in_words(result, rival),
                                  defect ? defect : interned("%.2fx", result->gain)));
    }
    if (losers->len)
        qb_add_block(document, QB_NOTE, "Tried, and not taken: %s.", list_in_words(losers));
}

void report_deployment(struct qb_document *document, const struct run *run, bool in_full)
{
    const struct deployment found = deployment_of(run->results);
    if (!found.nearest)
        return;
    if (found.answer)
        add_answer(document, &found);
    else
        add_remedies(document, found.nearest);
    if (found.answer)
        add_expectation(document, found.answer, found.baseline);
    if (in_full)
        add_caveats(document, run, found.nearest);
}

void report_candidates(struct qb_document *document, const struct run *run)
{
    const struct deployment found = deployment_of(run->results);
    if (!found.nearest)
        return;
    struct qb_block *table = qb_add_block(document, QB_TABLE, "Every candidate that was timed");
    qb_add_columns(table, interned("file|kernels|cache|>-ub|-fa|>-t|>-tb|>requests a minute|>RAM|"
                                   ">%s|verdict",
                                   measure_of(found.nearest)));
    FOR_EACH_IN(const struct result *, result, run->results) {
        if (result->kind != RESULT_TUNE || !result_has_passed(result))
            continue;
        const char *defect = defect_in_words(deployment_defect(result));
        qb_add_cells(table, "%s|%s|%s", served_file_in_words(result),
                     result->accelerated.yes ? "ours" : "ggml's",
                     result->answer_tokens > 0 ? result->cache_type : "-");
        qb_add_cells(table, "%g|%s|%g|%g", result->ubatch,
                     result->flash_attention.yes ? "on" : "off", result->compute_threads,
                     result->batch_threads);
        qb_add_cells(table, "%s%s|%s|%s", three_digits(result->median.requests_per_minute),
                     mark_if_disturbed(result->disturbed.yes), ram_in_words(result),
                     loss_in_words(result, false));
        qb_add_cells(table, "%s",
                     result == found.answer     ? "recommended"
                     : result == found.baseline ? "baseline"
                     : defect                   ? defect
                                                : "");
        if (defect)
            qb_mark_row(table);
    }
    if (!found.answer || !*found.answer->convert_command)
        return;
    qb_add_block(document, QB_PARAGRAPH, "To make the advised file again:");
    qb_add_block(document, QB_COMMAND, "%s", found.answer->convert_command);
}
