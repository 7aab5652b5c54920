/* Every case of a run, in a table for each kind. */
#include <math.h>

#include "bench/report/sections.h"

static const char *number(double value, int decimals)
{
    return isfinite(value) ? interned("%.*f", decimals, value) : "";
}

static void add_figures(struct qb_block *table, const struct result *result)
{
    const struct round *median = &result->median;
    const char *tokens = number(median->tokens_per_second, 1);
    const char *gigaflops = number(1e-9 * median->flops_per_second, 1);
    const char *gigabytes = number(1e-9 * median->bytes_per_second, 1);
    const char *roofline = number(100 * median->roofline_fraction, 0);
    if (result->kind == RESULT_MODEL)
        qb_add_cells(table, "%s|%s|%s|%s|%s|%s", tokens, number(result->quality_cosine, 5),
                     number(result->top1_agreement, 3), number(result->kl_divergence, 5),
                     number(in_mib(result->peak_rss_bytes), 0), result->rounding);
    else if (result->kind == RESULT_GEMM)
        qb_add_cells(table, "%s|%s|%s|%s|%s|%s|%s|%s", gigaflops, gigabytes, roofline,
                     number(result->cosine, 5), number(result->magnitude, 3), result->kernel,
                     result->weight_rounding, result->rounding);
    else if (result->kind == RESULT_ATTENTION)
        qb_add_cells(table, "%s|%s|%s|%s|%s", gigaflops, gigabytes, roofline, result->kernel,
                     result->rounding);
    else if (result->kind == RESULT_LOAD)
        qb_add_cells(table, "%s|%s|%s|%s", number(result->peak_ratio, 3),
                     number(result->allocated_ratio, 3), number(result->peak_rss_ratio, 3),
                     number(result->transient_bytes / 0x1p10, 0));
    else
        qb_add_cells(table, "%s", result->kind == RESULT_OTHER ? gigabytes : tokens);
}

static const struct family {
    enum result_kind kind;
    const char *caption, *columns; /* those of add_figures() */
} families[] = {
    {RESULT_MODEL, "The whole model",
     ">tokens/s|>cosine|>top-1 agreement|>KL divergence|>peak RSS MiB|declared rounding"},
    {RESULT_TUNE, "A request to each server", ">one client's tokens/s"},
    {RESULT_DEPTH, "The finalists by depth", ">tokens/s"},
    {RESULT_GEMM, "Matrix products",
     ">GFLOP/s|>GB/s|>% of roofline|>cosine|>magnitude|kernel|weight rounding|declared rounding"},
    {RESULT_ATTENTION, "Attention", ">GFLOP/s|>GB/s|>% of roofline|kernel|declared rounding"},
    {RESULT_LOAD, "Loads", ">peak heap|>allocated|>peak RSS|>transient KiB"},
    {RESULT_OTHER, "Other cases", ">GB/s"},
};

static void add_family(struct qb_document *document, const struct run *run,
                       const struct family *family)
{
    struct qb_block *table = qb_add_block(document, QB_FOLDED_TABLE, "%s", family->caption);
    qb_add_columns(table, "case|>median ms|>range of rounds");
    qb_add_columns(table, family->columns);
    FOR_EACH_IN(const struct result *, result, run->results) {
        if (!result_has_passed(result) || result->kind != family->kind)
            continue;
        const struct spread time = seconds_of(result);
        const char *defect =
            result->kind == RESULT_MODEL ? defect_in_words(defect_of(run->results, result)) : NULL;
        qb_add_cells(table, "%s%s%s|%.4g|%.4g to %.4g", result->name,
                     mark_if_disturbed(result->disturbed.yes),
                     defect ? interned(" (%s)", defect) : "", 1e3 * time.median, 1e3 * time.low,
                     1e3 * time.high);
        add_figures(table, result);
        if (result->disturbed.yes || defect)
            qb_mark_row(table);
    }
}

static void add_reasons(struct qb_document *document, const struct run *run, enum outcome outcome,
                        const char *caption)
{
    struct qb_block *table = qb_add_block(document, QB_FOLDED_TABLE, "%s", caption);
    qb_add_columns(table, "case|verdict|reason");
    FOR_EACH_IN(const struct result *, result, run->results) {
        if (result->outcome != outcome)
            continue;
        qb_add_cells(table, "%s|%s|%s", result->name, number_or_outcome(outcome, NAN, 0),
                     result_reason_in_full(result));
    }
}

void report_cases(struct qb_document *document, const struct run *run)
{
    add_reasons(document, run, OUTCOME_REJECTED, "Rejected cases");
    for (size_t i = 0; i < QB_COUNT(families); i++)
        add_family(document, run, &families[i]);
    add_reasons(document, run, OUTCOME_SKIPPED, "Skipped cases");
}
