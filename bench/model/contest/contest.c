#include "bench/model/contest/contest.h"

#include "bench/libbench/progress.h"
#include "bench/model/contest/starters.h"
#include "bench/model/note.h"
#include "bench/results/answer.h"
#include "bench/results/write.h"
#include "kernels/memory.h"

enum { FEWEST_RATED_TOKENS = 64 }; /* for a verdict on accuracy */

struct contest {
    const struct conditions *conditions;
    GPtrArray *entrants[ENGINE_COUNT]; /* those that have heats */
    GPtrArray *places;
    const struct rows *rows;
    bool is_rated, is_answered;
};

/* A row's subject. */
struct place {
    struct contest *contest;
    struct heat heat;
};

/* ---- Facts ---- */

static enum phase phase_for(const struct heat *heat)
{
    switch (heat->entrant->network->kind) {
    case KIND_DECODER:
        return heat->generates ? PHASE_GENERATION : PHASE_PROMPT;
    case KIND_ENCODER:
        return PHASE_EMBEDDING;
    case KIND_RERANKER:
        return PHASE_RERANK;
    default:
        return PHASE_BATCH;
    }
}

static void describe_case(const struct heat *heat, const struct model_options *options)
{
    const struct entrant *entrant = heat->entrant;
    struct result *result = heat->result;
    result->precision = heat->row->rows->precision;
    result->config = entrant->name;
    result->file = intern(entrant->network->name);
    result->is_the_file = truth_of(entrant->offer.is_the_file);
    result->phase = phase_for(heat);
    result->tokens = (double)heat->tokens;
    result->context_tokens = (double)heat->position;
    result->layers = (double)entrant->network->layer_count;
    result->min_cosine = options->min_cosine;
    result->max_kl = options->max_kl;
    result->min_ranking = result->phase >= PHASE_EMBEDDING ? options->min_ranking : NAN;
}

static void describe_rating(const struct heat *heat, const struct network *reference)
{
    const struct entrant *entrant = heat->entrant;
    const struct ranking_agreement *ranking = &entrant->quality.ranking;
    struct result *result = heat->result;
    quality_describe(&entrant->quality, result);
    result->weight_bytes = (double)entrant->weight_bytes;
    result->inflated =
        truth_of(!entrant->offer.is_the_file && network_is_quantized(reference) &&
                 entrant->weight_bytes > config_model_bytes(&configs[CONFIG_AS_STORED], reference));
    if (network_is_synthetic(reference))
        result->unrated = UNRATED_SYNTHETIC;
    else if (result->quality_tokens < FEWEST_RATED_TOKENS ||
             (ranking->tied_queries && isnan(ranking->kendall_tau)))
        result->unrated = UNRATED_PARTIAL;
}

static void plan_progress(const struct contest *contest)
{
    static const double share_of_rating = 0.3; /* in a usual run */
    unsigned activities = 0;
    for (size_t i = 0; i < ENGINE_COUNT; i++)
        activities += (1 + contest->entrants[i]->len) * engines[i]->activities;
    lb_progress_plan(activities, share_of_rating);
}

static void rate(struct contest *contest)
{
    size_t tied_queries = 0;
    plan_progress(contest);
    contest->is_rated = true;
    for (size_t i = 0; i < ENGINE_COUNT; i++)
        engines[i]->rate(contest->conditions, contest->entrants[i]);
    FOR_EACH_IN(struct place *, place, contest->places) {
        engine_of(place->heat.entrant)->describe(contest->conditions, &place->heat);
        describe_rating(&place->heat, contest->conditions->reference);
        tied_queries = qb_max(tied_queries, place->heat.entrant->quality.ranking.tied_queries);
    }
    if (tied_queries)
        model_note(contest->conditions->suite,
                   interned("Tau leaves out %zu of the queries, for which the reference scores all "
                            "documents alike.",
                            tied_queries));
}

/* ---- Turns ---- */

/* Where memory cannot hold all workers, the first stay, and the others are loaded for each turn. */
static void make_room(const struct contest *contest, const struct entrant *next)
{
    size_t held = next->held_bytes;
    for (size_t i = 0; i < ENGINE_COUNT; i++)
        FOR_EACH_IN(struct entrant *, other, contest->entrants[i]) {
            if (other == next || !other->worker.child.process)
                continue;
            if (held + other->held_bytes > contest->conditions->options->max_memory)
                worker_close(&other->worker);
            else
                held += other->held_bytes;
        }
}

static bool measure(void *subject, struct turn *turn)
{
    struct contest *contest = ((struct place *)subject)->contest;
    struct heat *heat = &((struct place *)subject)->heat;
    const struct gate_verdict *entrants = &heat->entrant->verdict;
    if (!contest->is_rated)
        rate(contest);
    if (gate_has_failed(entrants))
        return gate_include(&turn->verdict, entrants);

    make_room(contest, heat->entrant);
    const bool passed = engine_of(heat->entrant)->turn(heat, turn);
    heat->turns++;
    turn->round.tokens_per_second = turn_rate(turn, (double)heat->tokens);
    const uint64_t room = contest->conditions->options->fit_in;
    if (heat->needed_bytes)
        heat->result->fits = truth_of(heat->needed_bytes <= room);
    if (heat->needed_bytes > room)
        heat->result->fit_in_bytes = (double)room;
    return gate_has_failed(entrants) ? gate_include(&turn->verdict, entrants) : passed;
}

static bool needs_more(const void *subject)
{
    const struct place *place = subject;
    return race_needs_more(place->contest->rows->results, place->heat.result);
}

static bool has_lost(const void *subject)
{
    const struct place *place = subject;
    return race_is_lost(place->contest->rows->results, place->heat.result);
}

/* The last row to finish has the answers written, as a rejection in any phase bears on them all. */
static void finish(void *subject, struct gate_verdict *last)
{
    (void)last;
    struct contest *contest = ((struct place *)subject)->contest;
    const struct heat *heat = &((struct place *)subject)->heat;
    if (row_is_timed(heat->row))
        heat->result->error_over_bound =
            fmax(heat->row->verdict.error_over_bound, heat->entrant->verdict.error_over_bound);
    FOR_EACH_IN(const struct result *, result, contest->rows->results)
        if (result->is_running)
            return;
    contest->is_answered = answer_mark(contest->rows->results);
    FOR_EACH_IN(const struct place *, place, contest->places)
        result_write(place->heat.result, place->heat.row->self);
}

/* ---- Opening and closing ---- */

static void add_heat(struct contest *contest, struct session *session, struct heat heat)
{
    static const struct row_kind kind = {measure, finish, needs_more, has_lost};
    const struct plugin *backend = heat.entrant->worker.plugin;
    const char *name = interned("model/%s/%s/tokens:%zu/threads:%zu", backend->identity.name,
                                heat.entrant->name, heat.tokens, heat.threads);
    if (!lb_selects(session->suite, name))
        return;
    struct place *place = allocate(1, sizeof *place);
    heat.generates = heat.tokens == 1 && heat.entrant->network->kind == KIND_DECODER;
    heat.position = heat.generates ? contest->conditions->options->context : 0;
    heat.row = rows_add(&session->rows, name, interned("%zu", heat.tokens),
                        (struct row){&kind, place, backend, .threads = heat.threads});
    heat.result = heat.row->result;
    describe_case(&heat, contest->conditions->options);
    *place = (struct place){contest, heat};
    g_ptr_array_add(heat.entrant->heats, &place->heat);
    g_ptr_array_add(contest->places, place);
}

static void add_heats(struct contest *contest, struct session *session, const GPtrArray *entrants)
{
    const struct cli_values *tokens = &contest->conditions->options->tokens;
    const struct cli_values *threads = &session->threads;
    const bool is_sweep = !contest->conditions->options->has_threads && threads->count > 1;
    for (size_t i = 0; i < tokens->count; i++)
        FOR_EACH_IN(struct entrant *, entrant, entrants)
            for (size_t j = 0; j < threads->count; j++)
                if (!is_sweep || threads->values[j] > 1 || entrant->offer.sweeps_threads)
                    add_heat(contest, session,
                             (struct heat){entrant, .tokens = tokens->values[i],
                                           .threads = threads->values[j]});
}

struct contest *contest_open(struct session *session, const struct conditions *conditions,
                             const GPtrArray *entrants)
{
    struct contest *contest = allocate(1, sizeof *contest);
    *contest = (struct contest){conditions, .places = g_ptr_array_new_with_free_func(free),
                                .rows = &session->rows, .is_answered = true};
    add_heats(contest, session, entrants);
    for (size_t i = 0; i < ENGINE_COUNT && !lb_is_listing(session->suite); i++) {
        contest->entrants[i] = g_ptr_array_new();
        FOR_EACH_IN(struct entrant *, entrant, entrants)
            if (entrant->heats->len && engine_of(entrant) == engines[i])
                g_ptr_array_add(contest->entrants[i], entrant);
        engines[i]->open(conditions, contest->entrants[i]);
    }
    return contest;
}

void contest_close(struct contest *contest)
{
    for (size_t i = 0; i < ENGINE_COUNT && contest->entrants[i]; i++) {
        FOR_EACH_IN(struct entrant *, entrant, contest->entrants[i])
            engines[i]->close(entrant);
        g_ptr_array_unref(contest->entrants[i]);
    }
    g_ptr_array_unref(contest->places);
    free(contest);
}

bool contest_is_answered(const struct contest *contest)
{
    return contest->is_answered;
}
