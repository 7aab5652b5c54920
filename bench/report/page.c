/* The order of the report's sections, and its files. */
#include "bench/report/report.h"

#include <string.h>

#include "bench/base/fail.h"
#include "bench/base/outputs.h"
#include "bench/report/sections.h"

static const char NO_GNUPLOT[] =
    "No plots: gnuplot is missing. Install it (on Debian, gnuplot-nox), "
    "then run `quantbench report`.";

/* A plot and its file, a section of text and tables, or a note on their terms. */
struct part {
    report_plotter *plot;
    const char *file;
    report_section *section;
    const char *note;
};

static const struct part opening_plots[] = {{plot_deployments, .file = "requests.svg"},
                                            {plot_int8_against_f16, .file = "int8-vs-f16.svg"}};

static const struct fold {
    const char *heading;
    struct part parts[7]; /* ends with a zeroed one */
} folds[] = {
    {"The search: every candidate, and speed by depth",
     {{.section = report_candidates}, {plot_speed_by_depth, .file = "speed-by-depth.svg"}}},
    {"The whole model: speed and quality of every format",
     {{plot_speed_against_accuracy, .file = "speed-vs-accuracy.svg"},
      {.section = report_formats},
      {.note = "MiB is the size of the weights, and RAM the server's peak in MiB. The cosine and "
               "the magnitude compare the output's direction and size with the reference's, and "
               "top-1 is how often both pick the same next token: 1 is identical. KL is how far "
               "their predictions diverge: 0 is identical. Tau and top-5 say how well a ranking "
               "keeps its order: 1 is wholly. Layer is where the error grows most."},
      {.section = report_races}}},
    {"Memory: every way to load the model",
     {{plot_heap_ratios, .file = "heap-ratio.svg"},
      {.section = report_budgets},
      {.section = report_loads},
      {.note = "A policy is a way to load: packed copies the stored blocks, mmap maps the file, "
               "repack and nbits reorder it for a kernel, and f32, f16 and bf16 decode it. The "
               "heap is what it got from malloc: at its peak, and "
               "allocated in all. RSS is all the RAM of the process. Transient memory was held "
               "only while loading. A baseline is a wasteful loader, kept for comparison."},
      {plot_heap_over_time, .file = "heap-over-time.svg"},
      {.section = report_call_sites}}},
    {"Matrix products: every weight type and library",
     {{plot_throughput_by_type, .file = "throughput-by-type.svg"},
      {plot_roofline, .file = "roofline.svg"},
      {.section = report_int8_table},
      {.section = report_peers},
      {.note = "native is quantbench's own kernels, and a peer is another library. With a cold "
               "cache the weights come from memory, as in generation; with a hot one they stay in "
               "the CPU's caches."}}},
    {"Attention: the cache's type, by depth",
     {{plot_attention, .file = "attention.svg"}, {.section = report_attention_table}}},
    {"Every case", {{.section = report_cases}}},
};

struct page {
    const GPtrArray *runs, *warnings;
    GPtrArray *shown;        /* the runs that get answers, tables and plots of their own */
    struct history *history; /* or NULL */
    struct output_set *files;
    bool can_draw;
    const char *failure; /* of the last plot that failed, or NULL */
};

/* ---- Parts ---- */

/* Draws a chart, if it has anything to show, into a document and into a file. Then frees it. */
static void add_picture(struct page *page, struct qb_document *document, struct qb_chart *chart,
                        const char *file)
{
    struct qb_error error = {""};
    const bool is_wanted = page->can_draw && !qb_chart_is_empty(chart);
    g_autofree char *wide = is_wanted ? qb_chart_draw(chart, QB_WIDE, &error) : NULL;
    char *narrow = wide ? qb_chart_draw(chart, QB_NARROW, &error) : NULL;
    if (narrow) {
        fputs(wide, output_set_add(page->files, file, OUTPUT_PLOT));
        struct qb_block *picture =
            qb_add_block(document, QB_PICTURE, "%s (%s)", chart->title, file);
        picture->svg = g_steal_pointer(&wide);
        picture->narrow_svg = narrow;
    } else if (is_wanted) {
        page->failure = interned("%s: %s", file, error.message);
        qb_add_block(document, QB_WARNING, "A plot is missing: %s", page->failure);
    }
    qb_chart_free(chart);
}

static void add_part(struct page *page, struct qb_document *document, const struct part *part)
{
    if (part->note) {
        qb_add_block(document, QB_NOTE, "%s", part->note);
        return;
    }
    struct qb_document parts[FEW_RUNS] = {0};
    for (size_t i = 0; i < page->shown->len; i++) {
        if (part->section) {
            part->section(&parts[i], page->shown->pdata[i]);
            continue;
        }
        struct qb_chart chart = qb_chart_new();
        part->plot(&chart, page->shown->pdata[i]);
        add_picture(page, &parts[i], &chart,
                    page->shown->len > 1 ? interned("%zu-%s", i + 1, part->file) : part->file);
    }
    report_join(document, page->shown, parts);
}

static void add_folds(struct page *page, struct qb_document *document)
{
    struct qb_document inner = {0};
    for (const struct fold *fold = folds; fold < folds + QB_COUNT(folds); fold++) {
        for (const struct part *part = fold->parts; part->plot || part->section || part->note;
             part++)
            add_part(page, &inner, part);
        qb_add_enclosed(document, QB_FOLD, fold->heading, &inner);
    }
    report_machines(&inner, page->shown);
    qb_add_enclosed(document, QB_FOLD, "The machine", &inner);
}

/* ---- The first screen ---- */

static void add_title(struct qb_document *document, const struct page *page)
{
    const struct run *last = page->shown->pdata[page->shown->len - 1];
    bool is_one_model = true, is_one_cpu = true;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_IN(const struct run *, run, page->runs) {
        is_one_model &= g_str_equal(run->model, last->model);
        is_one_cpu &= g_str_equal(run->context.cpu_model, last->context.cpu_model);
        add_text(names, run->name);
    }
    if (page->history)
        qb_add_block(document, QB_TITLE, "%s over %u commits",
                     is_one_model ? last->model : "Memory", page->history->commits->len);
    else if (names->len > 1 && is_one_model)
        qb_add_block(document, QB_TITLE, "%s in %u runs", last->model, names->len);
    else
        qb_add_block(document, QB_TITLE, "%s", is_one_model ? last->model : "Several models");
    const char *date = last->context.date;
    qb_add_block(document, QB_NOTE, "Measured by quantbench on %s%s%.*s",
                 is_one_cpu ? last->context.cpu_model : "several CPUs", *date ? ", " : "",
                 (int)strcspn(date, "T"), date);
    if (page->shown->len > 1)
        qb_add_block(document, QB_NOTE, "The runs are %s.", list_in_words(names));
    for (size_t i = 0; page->warnings && i < page->warnings->len; i++)
        qb_add_block(document, QB_WARNING, "%s", (const char *)page->warnings->pdata[i]);
    if (page->history)
        report_history_answers(document, page->history);
}

static void add_shown_answers(struct qb_document *document, const struct page *page)
{
    const struct run *shown = page->shown->pdata[0];
    const bool shows_all = page->shown->len == page->runs->len;
    size_t rejecting = 0;
    FOR_EACH_IN(const struct run *, run, page->runs)
        rejecting += run != shown && run_count(run, OUTCOME_REJECTED);
    if (page->history && shows_all)
        qb_add_block(document, QB_HEADING, "Each run");
    else if (page->history)
        qb_add_block(document, QB_HEADING, "The newest run, at %s", commit_in_words(shown));
    else if (!shows_all)
        qb_add_block(document, QB_HEADING, "The last run, %s", shown->name);
    if (rejecting && !shows_all && !shown->is_current)
        qb_add_block(document, QB_FAILURE, "%zu of the other runs had REJECTED cases.", rejecting);
    report_answers(document, page->shown);
}

/* ---- The whole ---- */

static void add_history(struct page *page, struct qb_document *document)
{
    struct qb_chart chart = qb_chart_new();
    struct qb_document tables = {0};
    plot_heap_over_commits(&chart, page->history);
    add_picture(page, document, &chart, "heap-over-commits.svg");
    report_history_tables(&tables, page->history);
    qb_add_enclosed(document, QB_FOLD, "Commit by commit", &tables);
}

static void write_files(struct page *page)
{
    FILE *summary = output_set_add(page->files, REPORT_SUMMARY, OUTPUT_SUMMARY);
    FILE *html = output_set_add(page->files, REPORT_PAGE, OUTPUT_PAGE);
    struct qb_document document = {0};
    add_title(&document, page);
    if (page->history)
        add_history(page, &document);
    add_shown_answers(&document, page);
    if (!page->can_draw)
        qb_add_block(&document, QB_WARNING, "%s", NO_GNUPLOT);
    if (page->runs->len > 1 && (page->shown->len > 1 || !page->history))
        report_headlines(&document, page->runs);
    for (size_t i = 0; i < QB_COUNT(opening_plots); i++)
        add_part(page, &document, &opening_plots[i]);
    add_folds(page, &document);
    qb_write_markdown(summary, &document);
    qb_write_html(html, &document);
    qb_document_free(&document);
    output_set_commit(page->files);
}

static void print_answers(const struct page *page, const char *folder)
{
    struct qb_document screen = {0};
    add_title(&screen, page);
    add_shown_answers(&screen, page);
    qb_add_block(&screen, QB_HEADING, "%s", "");
    if (!page->can_draw)
        qb_add_block(&screen, QB_WARNING, "%s", NO_GNUPLOT);
    qb_print_document(stdout, &screen);
    printf("Report: %s\n", text_escaped(interned_path(folder, REPORT_PAGE)));
    fflush(stdout);
}

/* Of many runs, of a guard's, or of a history in which only memory was measured, the newest speaks
 * for all. */
static void choose_shown(struct page *page)
{
    bool only_loads = page->history;
    FOR_EACH_IN(const struct run *, run, page->runs)
        FOR_EACH_IN(const struct result *, result, run->results)
            only_loads &= result_is_load(result);
    const struct run *last = page->runs->pdata[page->runs->len - 1];
    if (page->runs->len <= FEW_RUNS && !only_loads && !last->is_current)
        g_ptr_array_extend(page->shown, (GPtrArray *)page->runs, NULL, NULL);
    else
        g_ptr_array_add(page->shown, (void *)(page->history ? page->history->newest : last));
}

int report_write(const GPtrArray *runs, const GPtrArray *warnings, const char *folder)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    struct page page = {.runs = runs,
                        .warnings = warnings,
                        .shown = shown,
                        .history = history_of(runs),
                        .files = output_set_new(folder),
                        .can_draw = qb_can_draw()};
    choose_shown(&page);
    write_files(&page);
    print_answers(&page, folder);
    g_clear_pointer(&page.history, history_free);
    if (page.failure) {
        tell("%s", page.failure);
        return STATUS_BAD_INPUT;
    }
    FOR_EACH_IN(const struct run *, run, runs)
        if (run_deciding_rejections(run))
            return STATUS_FAILED_CHECK;
    return STATUS_OK;
}
