/* Where a load's heap came from, and the answer of `quantbench profile`. */
#include <math.h>

#include "bench/report/sections.h"
#include "bench/results/groups.h"

/* A site is shown if it has this share of what its row allocated, or of its peak or its transient
 * heap. The last counts only from the size of a scratch buffer up. */
static const double NOTABLE_SHARE = 0.05, NOTABLE_BYTES = 64 << 10;

#define SITE_COLUMNS ">allocated|>calls|>at the peak|>stays|function|where"

static bool is_notable(const struct site *site, const struct result *load)
{
    return site->allocated_bytes >= NOTABLE_SHARE * load->allocated_bytes ||
           site->bytes_at_peak >= NOTABLE_SHARE * load->peak_bytes ||
           site->bytes_at_peak - site->live_bytes >=
               fmax(NOTABLE_SHARE * load->transient_bytes, NOTABLE_BYTES);
}

/* With a `name`, the table has a column for it. */
static void add_sites(struct qb_block *table, const struct result *load, const char *name)
{
    for (size_t i = 0; load->call_sites && i < load->call_sites->len; i++) {
        const struct site *site = &g_array_index(load->call_sites, struct site, i);
        if (!is_notable(site, load))
            continue;
        if (name)
            qb_add_cells(table, "%s", name);
        name = name ? "" : NULL;
        qb_add_cells(table, "%s|%.0f|%s|%s", text_size(site->allocated_bytes), site->allocations,
                     text_size(site->bytes_at_peak),
                     isnan(site->live_bytes) ? "" : text_size(site->live_bytes));
        if (*site->function)
            qb_add_cells(table, "%s", site->function);
        else
            qb_add_cells(table, "(no symbol)%s%s", *site->caller ? " under " : "", site->caller);
        qb_add_cells(table, "%s %s", site->library, site->location);
    }
}

void report_call_sites(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) loads = worst_loads(run);
    struct qb_block *table = qb_add_block(document, QB_TABLE, "Where the heap came from");
    qb_add_columns(table, "policy|" SITE_COLUMNS);
    FOR_EACH_IN(const struct result *, load, loads)
        add_sites(table, load, value_along(BY_POLICY, load));
}

static void add_figures(struct qb_document *document, const struct result *profile)
{
    const char *when = profile->ended_by == ENDED_BY_UNTIL || profile->ended_by == ENDED_BY_TIMEOUT
                           ? "at the end"
                           : "highest sample";
    const struct {
        const char *name;
        double bytes;
    } figures[] = {{"Peak heap", profile->peak_bytes},
                   {"Allocated in all", profile->allocated_bytes},
                   {"Transient heap", profile->transient_bytes},
                   {"Peak RSS", profile->peak_rss_bytes},
                   {interned("Anonymous RSS, %s", when), profile->rss_anonymous_bytes},
                   {interned("File RSS, %s", when), profile->rss_file_bytes}};
    struct qb_block *table = qb_add_block(
        document, QB_TABLE, "Memory of %s, against the dense f32 size (%s; the file has %s)",
        profile->policy, text_size(profile->floor_bytes), text_size(profile->file_bytes));
    qb_add_columns(table, "measure|>size|>over the floor");
    for (size_t i = 0; i < QB_COUNT(figures); i++) {
        if (isnan(figures[i].bytes))
            continue;
        qb_add_cells(table, "%s|%s|%.3f", figures[i].name, text_size(figures[i].bytes),
                     figures[i].bytes / profile->floor_bytes);
    }
}

/* What a reader could take these figures to mean, and they do not. */
static void add_caveats(struct qb_document *document, const struct result *profile)
{
    if (!*profile->warning && !g_str_equal(profile->heap, "measured"))
        qb_add_block(document, QB_PARAGRAPH, "The heap was %s.", profile->heap);
    if (profile->ended_by == ENDED_BY_TIMEOUT)
        qb_add_block(document, QB_WARNING, "The command timed out, perhaps before its peak.");
    if (*profile->warning)
        qb_add_block(document, QB_WARNING, "Warning: %s%s.",
                     isnan(profile->peak_bytes) ? "the heap was not measured: " : "",
                     profile->warning);
}

void report_profile(struct qb_document *document, const struct result *profile)
{
    add_figures(document, profile);
    struct qb_block *table = qb_add_block(document, QB_TABLE, "Where the heap came from");
    qb_add_columns(table, SITE_COLUMNS);
    add_sites(table, profile, NULL);
    add_caveats(document, profile);
}
