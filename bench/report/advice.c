/* What to use, what that gives and costs, and the commands for it. */
#include <math.h>
#include <string.h>

#include "bench/report/sections.h"
#include "bench/results/groups.h"

enum { NAMES_SHOWN = 4 };

/* A backend's choice in the phases that it can serve, each on its best thread count. */
struct service {
    const struct run *run;
    const struct choice *choice;
    size_t phases;
    const struct result *largest; /* by context */
    const struct result *generation, *batch;
};

/* NULL unless it passed there, and fits. */
static const struct result *serving(const struct entry *entry, size_t phase)
{
    const struct result *result = entry->cases[phase];
    return result_has_passed(result) && !result->fits.no ? result : NULL;
}

static struct service service_of(const struct run *run, const struct choice *choice)
{
    struct service service = {run, choice, .phases = run->judgement->phases->len};
    for (size_t i = 0; choice->best && i < service.phases; i++) {
        const struct result *result = serving(choice->best, i);
        if (!result)
            continue;
        *(result->phase == PHASE_GENERATION ? &service.generation : &service.batch) = result;
        if (!service.largest || result->context_size >= service.largest->context_size)
            service.largest = result;
    }
    service.generation = service.generation ? service.generation : service.largest;
    service.batch = service.batch ? service.batch : service.largest;
    return service;
}

static bool is_as_stored(const struct result *result)
{
    return g_str_has_prefix(result->config, "as-stored");
}

/* A format's name, or for a file as it is stored that file's. */
static const char *name_of(const struct result *result)
{
    const char *colon = strchr(result->config, ':');
    return colon ? colon + 1 : is_as_stored(result) ? "the file" : result->config;
}

static bool is_surely_ahead(struct lb_ratio lead)
{
    return (lead.pairs > 1 ? lead.low : lead.value) > 1;
}

/* ---- The answer ---- */

/* "In llama.cpp, use q5_k_m: 99.5 tokens/s for generation and 270 for a prompt of 512." */
static void add_speeds(struct qb_document *document, enum qb_block_kind kind,
                       const struct service *service)
{
    const struct choice *choice = service->choice;
    g_autoptr(GPtrArray) speeds = g_ptr_array_new();
    for (size_t i = 0; i < service->phases; i++) {
        const struct result *result = serving(choice->best, i);
        if (result)
            add_text(speeds, interned("%s%s for %s%s", rate_in_words(result),
                                      speeds->len ? "" : " tokens/s", phase_in_words(result),
                                      mark_if_disturbed(result->disturbed.yes)));
    }
    const double threads = service->generation->compute_threads;
    const double batch_threads = service->batch->compute_threads;
    qb_add_block(
        document, kind, "%s, use %s%s: %s%s%s.",
        backend_in_words(choice->backend, choice->in_runtime), name_of(service->largest),
        is_as_stored(service->largest) ? " as it is" : "", list_in_words(speeds),
        choice->in_runtime         ? ""
        : threads != batch_threads ? interned(", on %g and %g threads", threads, batch_threads)
                                   : interned(", on %s", text_count(threads, "thread")),
        service->largest->matrix_time_only.yes ? ", counting only the matrix products" : "");
}

/* The command has room for the largest phase. */
static void add_commands(struct qb_document *document, const struct service *service)
{
    const struct result *largest = service->largest;
    if (*largest->convert_command)
        qb_add_block(document, QB_COMMAND, "%s", largest->convert_command);
    if (*largest->serve_command)
        qb_add_block(document, QB_COMMAND, "%s -t %g -tb %g", largest->serve_command,
                     service->generation->compute_threads, service->batch->compute_threads);
}

/* Says so, if a runtime with other kernels in it is faster than the answer in some phase. */
static bool add_lead(struct qb_document *document, const struct service *service,
                     const struct entry *answer)
{
    const char *kernels = service->largest->inner_backend;
    g_autoptr(GPtrArray) leads = g_ptr_array_new();
    bool is_faster = false;
    for (size_t i = 0; *kernels && i < service->phases; i++) {
        if (serving(service->choice->best, i) && serving(answer, i)) {
            const struct lb_ratio lead = speedup(service->choice->best->cases[i], answer->cases[i]);
            is_faster |= is_surely_ahead(lead);
            add_text(leads, interned("%.2fx", lead.value));
        }
    }
    if (is_faster)
        qb_add_block(
            document, QB_PARAGRAPH,
            "That is the runtime with %s's kernels inside it, at %s the speed of the answer above:",
            g_str_equal(kernels, "native") ? "quantbench" : kernels, list_in_words(leads));
    return is_faster;
}

/* ---- Its reasons. Each sentence comes after a space. ---- */

static void describe_quality(GString *text, const struct run *run, const struct result *result)
{
    const char *reference = run->context.reference;
    if (result->matrix_time_only.yes)
        return;
    g_string_append_printf(
        text, " Its output has a cosine of %.5f with %s (1 is identical%s)", result->quality_cosine,
        *reference && !g_str_equal(reference, run->model) ? reference : "the original's",
        is_borderline(result) ? "; on other text it may miss the limit" : "");
    if (!isnan(result->perplexity + result->reference_perplexity))
        g_string_append_printf(
            text, ", and a perplexity of %.4g against %.4g (lower predicts text better)",
            result->perplexity, result->reference_perplexity);
    if (!isnan(result->top5_agreement))
        g_string_append_printf(
            text, ", and the top five documents keep their order for %.0f%% of the queries",
            100 * result->top5_agreement);
    g_string_append_c(text, '.');
}

static void describe_rivals(GString *text, const struct service *service)
{
    const struct choice *choice = service->choice;
    g_autoptr(GPtrArray) tied = g_ptr_array_new();
    FOR_EACH_IN(const struct entry *, entry, choice->tied)
        add_text(tied, name_of(entry_case(entry)));
    if (tied->len)
        g_string_append_printf(text, " %s %s about as fast%s.", list_in_words(tied),
                               tied->len == 1 ? "is" : "are",
                               service->phases > 1 ? " over all phases" : "");
    if (choice->is_unsure)
        g_string_append(text, " The rounds were too few, or too far apart, to be sure that the "
                              "others are slower.");
    for (size_t i = 0; i < service->phases; i++) {
        const struct race *race = &choice->races[i];
        const struct result *own = serving(choice->best, i);
        if (race->is_rated && !(own && race_ties(race, own)))
            g_string_append_printf(text, " For %s alone, use %s (%s tokens/s).",
                                   phase_in_words(race->winner), name_of(race->winner),
                                   rate_in_words(race->winner));
    }
}

/* Those that would beat the choice in some phase, if they were accurate enough. */
static void describe_temptations(GString *text, const struct service *service)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_IN(const struct entry *, entry, service->choice->entries) {
        bool tempts = false;
        for (size_t i = 0; i < service->phases; i++) {
            const struct result *other = serving(entry, i),
                                *own = serving(service->choice->best, i);
            tempts |= other && own &&
                      defect_of(service->run->results, other) == DEFECT_INACCURATE &&
                      is_surely_ahead(speedup(other, own));
        }
        if (tempts && names->len < NAMES_SHOWN)
            add_text(names, name_of(entry_case(entry)));
    }
    if (names->len)
        g_string_append_printf(text, " %s ran faster, but %s too inaccurate.", list_in_words(names),
                               names->len == 1 ? "is" : "are");
}

static void add_reasons(struct qb_document *document, const struct service *service)
{
    g_autoptr(GString) text = g_string_new(NULL);
    describe_quality(text, service->run, service->largest);
    describe_rivals(text, service);
    describe_temptations(text, service);
    if (text->len)
        qb_add_block(document, QB_PARAGRAPH, "%s", text->str + 1);
}

/* ---- When there is none ---- */

static const char *why_unrated(const struct result *result)
{
    switch (result->unrated) {
    case UNRATED_SYNTHETIC:
        return "synthetic weights say nothing of it. A trained model gets one";
    case UNRATED_PARTIAL:
        return interned(
            "quality was measured on only %s%g tokens. A run without --quick and "
            "--layers gets one",
            result->quality_layers < result->layers
                ? interned("%g of the %g layers and ", result->quality_layers, result->layers)
                : "",
            result->quality_tokens);
    case UNRATED_REPLAYED:
        return "without a forward pass, no lossy conversion is recommended";
    default:
        return "the run ended before quality was measured";
    }
}

/* Returns false if no case lacks only that verdict. `said` is the last reason that was given. */
static bool add_speeds_alone(struct qb_document *document, const struct service *service,
                             const char **said)
{
    const struct choice *choice = service->choice;
    g_autoptr(GPtrArray) speeds = g_ptr_array_new();
    const struct result *fastest = NULL;
    for (size_t i = 0; i < service->phases; i++) {
        if (!choice->races[i].leader)
            continue;
        fastest = choice->races[i].leader;
        add_text(speeds,
                 interned("%s for %s (%s tokens/s%s%s)", name_of(fastest), phase_in_words(fastest),
                          rate_in_words(fastest),
                          choice->races[i].clarity == CLARITY_FASTEST ? "" : ", with no clear lead",
                          fastest->disturbed.yes ? ", disturbed" : ""));
    }
    if (!fastest)
        return false;
    if (*said != why_unrated(fastest))
        qb_add_block(document, QB_ANSWER, "No verdict on accuracy: %s.",
                     *said = why_unrated(fastest));
    qb_add_block(document, QB_PARAGRAPH, "%s, the fastest %s %s.",
                 backend_in_words(choice->backend, choice->in_runtime),
                 speeds->len == 1 ? "was" : "were", list_in_words(speeds));
    return true;
}

static bool has_run(const struct entry *entry, size_t phases)
{
    bool any = false;
    for (size_t i = 0; i < phases; i++)
        any |= entry->cases[i] && entry->cases[i]->outcome != OUTCOME_SKIPPED;
    return any;
}

static void add_refusal(struct qb_document *document, const struct service *service)
{
    bool any = false;
    FOR_EACH_IN(const struct entry *, entry, service->choice->entries)
        any |= has_run(entry, service->phases);
    if (any)
        qb_add_block(document, QB_WARNING,
                     "No answer in %s: none qualifies, by passing the gate and the limits on "
                     "quality and fitting in memory.",
                     service->choice->backend);
}

static void add_untried(struct qb_document *document, const struct service *service)
{
    g_autoptr(GPtrArray) untried = g_ptr_array_new();
    FOR_EACH_IN(const struct entry *, entry, service->choice->entries)
        if (!has_run(entry, service->phases))
            g_ptr_array_add(untried, (void *)entry_case(entry));
    g_autoptr(GPtrArray) reasons = groups_of(untried, BY_REASON);
    FOR_EACH_IN(const GPtrArray *, cases, reasons) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        FOR_EACH_IN(const struct result *, result, cases)
            add_text(names, result->config);
        qb_add_block(document, QB_WARNING, "Not tried in %s: %s (%s).", service->choice->backend,
                     list_in_words(names), first_of(cases)->reason);
    }
}

/* The first backend that has a choice gives the answer, and each of the others a line. */
void report_advice(struct qb_document *document, const struct run *run, bool in_full)
{
    const struct entry *answer = NULL;
    const char *unrated = NULL;
    if (*run->context.model_warning)
        qb_add_block(document, QB_WARNING, "%s", run->context.model_warning);
    if (run->judgement->choices->len && (*run->context.interrupted || *run->context.out_of_time))
        qb_add_block(document, QB_WARNING, "%s: this holds only for the rows that ran.",
                     *run->context.interrupted ? "Interrupted" : "Out of time");
    FOR_EACH_IN(const struct choice *, choice, run->judgement->choices) {
        const struct service service = service_of(run, choice);
        if (answer && !in_full)
            break;
        if (service.largest) {
            add_speeds(document, answer ? QB_PARAGRAPH : QB_ANSWER, &service);
            if (!answer || add_lead(document, &service, answer))
                add_commands(document, &service);
            if (!answer && in_full)
                add_reasons(document, &service);
            answer = answer ? answer : choice->best;
        } else if (!add_speeds_alone(document, &service, &unrated)) {
            add_refusal(document, &service);
        }
        add_untried(document, &service);
    }
    if (in_full && *run->context.missing_runtime)
        qb_add_block(document, QB_PARAGRAPH,
                     "This holds for quantbench's own pass. For an answer that holds in llama.cpp, "
                     "and its commands, run `make peers` first.");
    FOR_EACH_IN(const char *, note, run->notes)
        if (in_full)
            qb_add_block(document, QB_NOTE, "%s", note);
}

void report_advice_facts(struct facts *facts, const struct run *run)
{
    const struct judgement *judgement = run->judgement;
    for (size_t i = 0; i < judgement->phases->len; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        const char *otherwise = "none qualifies";
        FOR_EACH_IN(const struct choice *, choice, judgement->choices) {
            const struct race *race = &choice->races[i];
            if (race->is_rated)
                g_string_append_printf(text, "%s%s, %.1f tokens/s%s", text->len ? "; " : "",
                                       name_of_entry(judgement, race->winner),
                                       token_rate(race->winner).median,
                                       mark_if_disturbed(race_disturbed(race) > 0));
            else if (race->leader)
                otherwise = "no verdict on accuracy";
        }
        add_fact(facts, interned("Recommended for %s", phase_in_words(phase_of(judgement, i))),
                 text->len ? intern(text->str) : otherwise);
    }
}
