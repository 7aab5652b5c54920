/* Every case of a run, in a table for each kind. */
#include <math.h>

#include "bench/report/sections.h"

static void add_number(struct qb_block *table, double value, int decimals)
{
    qb_add_cell(table, "%s", isfinite(value) ? interned("%.*f", decimals, value) : "");
}

static void add_pass(struct qb_block *table, const struct result *result)
{
    add_number(table, result->median.tokens_per_second, 1);
    add_number(table, result->quality_cosine, 5);
    add_number(table, result->top1_agreement, 3);
    add_number(table, result->kl_divergence, 5);
    add_number(table, result->peak_rss_bytes / 0x1p20, 0);
    qb_add_cell(table, "%s", result->rounding);
}

static void add_rates(struct qb_block *table, const struct result *result)
{
    add_number(table, 1e-9 * result->median.flops_per_second, 1);
    add_number(table, 1e-9 * result->median.bytes_per_second, 1);
    add_number(table, 100 * result->median.roofline_fraction, 0);
}

static void add_attention(struct qb_block *table, const struct result *result)
{
    add_rates(table, result);
    qb_add_cell(table, "%s", result->kernel);
    qb_add_cell(table, "%s", result->rounding);
}

static void add_product(struct qb_block *table, const struct result *result)
{
    add_rates(table, result);
    add_number(table, result->cosine, 5);
    add_number(table, result->magnitude, 3);
    qb_add_cell(table, "%s", result->kernel);
    qb_add_cell(table, "%s", result->weight_rounding);
    qb_add_cell(table, "%s", result->rounding);
}

static void add_load(struct qb_block *table, const struct result *result)
{
    add_number(table, result->peak_ratio, 3);
    add_number(table, result->allocated_ratio, 3);
    add_number(table, result->peak_rss_ratio, 3);
    add_number(table, result->transient_bytes / 0x1p10, 0);
}

static void add_rate(struct qb_block *table, const struct result *result)
{
    add_number(table, result->median.tokens_per_second, 1);
}

static void add_other(struct qb_block *table, const struct result *result)
{
    add_number(table, 1e-9 * result->median.bytes_per_second, 1);
}

static const struct family {
    enum result_kind kind;
    const char *caption, *columns;
    void (*add_cells)(struct qb_block *table, const struct result *result);
} families[] = {
    {RESULT_MODEL, "The whole model",
     ">tokens/s|>cosine|>top-1 agreement|>KL divergence|>peak RSS MiB|declared rounding", add_pass},
    {RESULT_TUNE, "A request to each server", ">one client's tokens/s", add_rate},
    {RESULT_DEPTH, "The finalists by depth", ">tokens/s", add_rate},
    {RESULT_GEMM, "Matrix products",
     ">GFLOP/s|>GB/s|>% of roofline|>cosine|>magnitude|kernel|weight rounding|declared rounding",
     add_product},
    {RESULT_ATTENTION, "Attention", ">GFLOP/s|>GB/s|>% of roofline|kernel|declared rounding",
     add_attention},
    {RESULT_LOAD, "Loads", ">peak heap|>allocated|>peak RSS|>transient KiB", add_load},
    {RESULT_OTHER, "Other cases", ">GB/s", add_other},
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
        qb_add_cell(table, "%s%s%s", result->name, mark_if_disturbed(result->disturbed.yes),
                    defect ? interned(" (%s)", defect) : "");
        qb_add_cell(table, "%.4g", 1e3 * time.median);
        qb_add_cell(table, "%.4g to %.4g", 1e3 * time.low, 1e3 * time.high);
        family->add_cells(table, result);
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
        qb_add_cell(table, "%s", result->name);
        qb_add_cell(table, "%s", number_or_outcome(outcome, NAN, 0));
        qb_add_cell(table, "%s", result_reason_in_full(result));
    }
}

void report_cases(struct qb_document *document, const struct run *run)
{
    add_reasons(document, run, OUTCOME_REJECTED, "Rejected cases");
    for (size_t i = 0; i < QB_COUNT(families); i++)
        add_family(document, run, &families[i]);
    add_reasons(document, run, OUTCOME_SKIPPED, "Skipped cases");
}
