#include "bench/model/tune/search.h"

#include "bench/results/deployment.h"

enum { USUAL_UBATCH = 512, SMALL_UBATCH = 128, UBATCH_STEP = 64, LARGEST_UBATCH = 2048 };

/* A loss this far over the limit is one that fewer bits will not mend, and that a wider cache will
 * not either. A gain this large is one that no later choice turns round. */
static const double hopeless_loss = 1.25, decisive_gain = 1.3;

static bool takes_the_lead(struct standings *standings, struct choices choices)
{
    const struct proposal *challenger = standings_challenge(standings, choices);
    return challenger == standings->leader;
}

static bool is_rated(const struct proposal *proposal)
{
    return !isnan(deployment_loss(proposal->facts));
}

static bool is_hopeless(const struct proposal *proposal)
{
    return deployment_loss(proposal->facts) >
           hopeless_loss * deployment_loss_limit(proposal->facts);
}

/* ---- One choice each ---- */

/* They change the output a little, so the baseline's own file may miss its limit with them. They
 * need fewer tokens at once than ggml's, which makes all later probes short. */
static bool try_our_kernels(struct standings *standings)
{
    struct choices choices = standings->leader->choices;
    const struct shelf *shelf = &standings->venue->shelf;
    choices.is_accelerated = true;
    choices.ware = shelf->likeliest;
    choices.ubatch = standings->venue->workload.answer ? SMALL_UBATCH : choices.ubatch;
    const struct proposal *first = standings_challenge(standings, choices);
    return first->facts->gain > decisive_gain;
}

/* A passage must fit into one. Any two that hold all prompts at once are alike. */
static void try_ubatches(struct standings *standings)
{
    const struct workload *workload = &standings->venue->workload;
    const size_t waiting = qb_min(workload->slots * workload->prompt, LARGEST_UBATCH);
    const size_t all = qb_round_up(qb_max(waiting, workload->prompt), UBATCH_STEP);
    const size_t for_prompts[] = {SMALL_UBATCH, USUAL_UBATCH, 2 * USUAL_UBATCH};
    const size_t for_passages[] = {qb_round_up(workload->prompt, UBATCH_STEP), all, all};
    for (size_t i = 0; i < QB_COUNT(for_prompts); i++) {
        struct choices choices = standings->leader->choices;
        const size_t size = workload->answer ? for_prompts[i] : for_passages[i];
        const bool is_far =
            workload->answer && size > USUAL_UBATCH && choices.ubatch < USUAL_UBATCH;
        const bool is_alike = size >= choices.ubatch && choices.ubatch >= all;
        choices.ubatch = size;
        if (!is_far && !is_alike)
            standings_challenge(standings, choices);
    }
}

/* A packed cache needs flash attention. Four bits cost much accuracy, so they are a last resort. */
static void try_caches(struct standings *standings)
{
    const uint32_t types[] = {0, QB_Q8_0, QB_Q4_0};
    for (size_t i = 0; standings->venue->workload.answer && i < QB_COUNT(types); i++) {
        struct choices choices = standings->leader->choices;
        if (types[i] == choices.cache_type ||
            (types[i] == QB_Q4_0 && standings->leader->facts->fits.yes))
            continue;
        choices.cache_type = types[i];
        choices.plain_attention &= !types[i];
        standings_challenge(standings, choices);
    }
}

static void try_plain_attention(struct standings *standings)
{
    struct choices choices = standings->leader->choices;
    choices.plain_attention = true;
    choices.cache_type = 0;
    standings_challenge(standings, choices);
}

/* With the leader's cache, unless only another lets it fit, or be accurate enough. */
static const struct proposal *try_file(struct standings *standings, struct choices choices)
{
    const bool has_cache = standings->venue->workload.answer;
    if (has_cache && !choices.cache_type && !standings_may_fit(standings, choices)) {
        choices.cache_type = QB_Q8_0;
        choices.plain_attention = false;
    }
    const struct proposal *tried = standings_challenge(standings, choices);
    if (!choices.cache_type || deployment_defect(tried->facts) != DEFECT_INACCURATE ||
        is_hopeless(tried))
        return tried;
    choices.cache_type = 0;
    standings_challenge(standings, choices);
    return tried;
}

static void try_files(struct standings *standings, bool with_our_kernels)
{
    const struct shelf *shelf = &standings->venue->shelf;
    const struct ware *first_leader = standings->leader->choices.ware;
    const char *too_coarse = NULL;
    FOR_EACH_IN(struct ware *, ware, shelf->wares) {
        struct choices choices = standings->leader->choices;
        choices.ware = ware;
        choices.is_accelerated |= with_our_kernels;
        if (ware == first_leader || ware == shelf->baseline)
            continue;
        if (too_coarse) {
            standings_pass_over(standings, choices,
                                interned("%s has more bits, and is too inaccurate", too_coarse));
            continue;
        }
        const struct proposal *tried = try_file(standings, choices);
        if (!ware->entrant.offer.is_the_file && is_rated(tried) && is_hopeless(tried))
            too_coarse = ware->entrant.name;
    }
}

/* Under a strict limit, the leader's settings alone may lose too much. The baseline's lose nothing.
 */
static void try_the_reference(struct standings *standings)
{
    struct choices ways[] = {standings->leader->choices, standings->baseline->choices};
    for (struct choices *choices = ways; choices < ways + QB_COUNT(ways); choices++) {
        FOR_EACH_IN(struct ware *, ware, standings->venue->shelf.wares)
            if (is_reference_file(ware, standings->venue))
                choices->ware = ware;
        choices->cache_type = 0;
        if (deployment_defect(standings->leader->facts) == DEFECT_INACCURATE)
            standings_challenge(standings, *choices);
    }
}

static void try_other_kernels(struct standings *standings)
{
    struct choices choices = standings->leader->choices;
    choices.is_accelerated = !choices.is_accelerated;
    standings_challenge(standings, choices);
}

/* The nearest of the counts in one direction, or 0. */
static size_t next_count(const struct cli_values *counts, size_t from, bool upwards)
{
    size_t next = 0;
    for (const size_t *count = counts->values; count < counts->values + counts->count; count++)
        if (upwards ? *count > from && (!next || *count < next) : *count<from && * count> next)
            next = *count;
    return next;
}

/* Upwards and downwards, for as long as that gains. */
static void try_threads(struct standings *standings, const struct cli_values *counts,
                        bool generates)
{
    const struct proposal *start = standings->leader;
    for (int upwards = true; upwards >= false && standings->leader == start; upwards--) {
        struct choices choices = start->choices;
        size_t *threads = generates ? &choices.threads : &choices.batch_threads;
        while ((*threads = next_count(counts, *threads, upwards)) &&
               takes_the_lead(standings, choices))
            continue;
    }
}

/* ---- The whole ---- */

/* As llama-server starts by itself, but for what bounds its memory. */
static struct choices plain_server(struct standings *standings, const struct cli_values *counts)
{
    const struct venue *venue = standings->venue;
    const size_t cores = venue->conditions->topology->usable_cores;
    const size_t most = next_count(counts, cores + 1, false);
    const size_t threads = most ? most : next_count(counts, cores, true);
    const size_t passage = venue->workload.answer ? 0 : venue->workload.prompt;
    return (struct choices){venue->shelf.baseline,
                            .ubatch = qb_max(USUAL_UBATCH, qb_round_up(passage, UBATCH_STEP)),
                            .threads = threads, .batch_threads = threads};
}

/* Settings come before files, as they make each file quicker to try, and let more of them fit. */
void search_run(struct standings *standings, const struct cli_values *threads)
{
    enum { ATTEMPTS = 3 };
    if (!standings_open(standings, plain_server(standings, threads)))
        return;
    const bool kernels_gain = try_our_kernels(standings);
    const bool needs_a_file = kernels_gain && !standings->leader->choices.is_accelerated;
    if (needs_a_file)
        try_files(standings, true);
    for (size_t attempt = 0; attempt < ATTEMPTS; attempt++) {
        try_ubatches(standings);
        try_plain_attention(standings);
        try_caches(standings);
        if (!needs_a_file || attempt)
            try_files(standings, false);
        try_the_reference(standings);
        if (!kernels_gain || !standings->leader->choices.is_accelerated)
            try_other_kernels(standings);
        try_threads(standings, threads, false);
        if (standings->venue->workload.answer > 1)
            try_threads(standings, threads, true);
        if (standings_confirm(standings))
            break;
    }
}
