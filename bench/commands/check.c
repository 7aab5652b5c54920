/* `quantbench check`: the gate and the corner cases over many shapes, with no timing. */
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "bench/base/text.h"
#include "bench/cli/kernel_flags.h"
#include "bench/commands/commands.h"
#include "bench/gate/attention/trial.h"
#include "bench/gate/corners.h"
#include "bench/host/prepared.h"
#include "bench/host/session.h"

enum { FAILURES_SHOWN = 3 }; /* for a type, after which it is given up */

struct check {
    struct worker worker;
    struct backend_request request;
    uint64_t first_seed, seeds;
    bool quick;
    size_t passed, failed, warned, skipped;
};

/* The outcome so far of one type's products, or of its attention. */
struct tally {
    const struct qb_type *type;
    char name[32];
    size_t passed, failed, skipped;
    double worst;
    bool diagnosed;
    struct qb_error why_skipped;
    struct arithmetic declared; /* the last that says more than the format of x */
};

/* How every replay goes on after its backend. To be freed. */
static char *replay_flags(const struct check *check, const struct tally *tally, uint64_t seed)
{
    const struct backend_request *request = &check->request;
    g_autofree char *backend = text_shell_word(check->worker.plugin->given);
    GString *flags = g_string_new(backend);
    text_append_flag(flags, "--types", tally->type->name);
    text_append_flag(flags, "--isa", request->isa);
    text_append_flag(flags, "--layouts", request->layout);
    text_append_flag(flags, "--activations", request->activations);
    g_string_append_printf(flags, " --seed %" PRIu64, seed);
    return g_string_free(flags, false);
}

static void record(struct check *check, struct tally *tally, const char *what, const char *replay,
                   bool advisory, const struct gate_verdict *verdict)
{
    if (verdict->outcome == GATE_PASSED) {
        tally->passed++;
        tally->worst = fmax(tally->worst, verdict->error_over_bound);
        check->warned += verdict->warns;
        if (verdict->warns)
            tell("warning: %s, %s: %s", tally->name, what, verdict->reason.message);
    } else if (verdict->outcome == GATE_SKIPPED) {
        tally->skipped++;
        tally->why_skipped = verdict->reason;
    } else {
        *(advisory ? &check->warned : &tally->failed) += 1;
        tell("%s: %s, %s: %s. Replay: %s", advisory ? "warning" : "REJECTED", tally->name, what,
             verdict->reason.message, replay);
        if (*verdict->diagnosis.message && !tally->diagnosed)
            tell("diagnosis: %s: %s", tally->name, verdict->diagnosis.message);
        tally->diagnosed |= *verdict->diagnosis.message != '\0';
    }
}

struct call {
    size_t m, threads;
};

/* The last call has the most tokens. */
static void check_shape(struct check *check, struct tally *tally, struct matrix matrix,
                        uint64_t seed, const struct call *calls, size_t count)
{
    struct weights weights = {tally->type, .matrix = matrix, .seed = seed, .threads = 1};
    struct prepared prepared = {&check->worker, &weights, check->request,
                                .most_tokens = calls[count - 1].m};
    g_autofree char *flags = replay_flags(check, tally, seed), *replay = NULL;
    for (size_t i = 0; i < count && tally->failed < FAILURES_SHOWN; i++) {
        struct product product = {&prepared, calls[i].m, .threads = calls[i].threads};
        struct gate_verdict verdict = {0};
        g_autofree char *what = g_strdup_printf("M = %zu, N = %zu, K = %zu, %zu thread(s)",
                                                product.m, matrix.n, matrix.k, product.threads);
        g_free(replay);
        replay = g_strdup_printf(
            "quantbench gemm --backends %s --shapes %zux%zu --tokens %zu --threads %zu --cache hot",
            flags, matrix.n, matrix.k, product.m, product.threads);
        gate_conclude(&verdict, product_gate(&product, &verdict));
        record(check, tally, what, replay, false, &verdict);
        if (product.plan.declared.w.to || arithmetic_is_detailed(&product.plan.declared))
            tally->declared = product.plan.declared;
    }
    struct gate_verdict verdict = {0};
    if (!prepared_release(&prepared, &verdict))
        record(check, tally, "on releasing its weights", replay, false, &verdict);
    weights_unload(&weights);
}

/* Shapes around the edges of common tiles, and one as large as a real layer's row. Several tokens
 * and long rows come first, since only they tell some causes of a rejection apart. */
static void check_shapes(struct check *check, struct tally *tally, uint64_t seed)
{
    static const struct {
        size_t n, blocks, plain_k;
    } shapes[] = {{64, 16, 1024}, {100, 18, 4096}, {33, 5, 250},
                  {16, 2, 64},    {7, 3, 33},      {1, 1, 1}};
    static const struct call calls[] = {{7, 1}, {1, 1}, {1, 3}, {2, 2}, {16, 2}, {67, 1}, {130, 3}};
    const size_t left_out = check->quick ? 2 : 0;
    for (size_t s = left_out; s < QB_COUNT(shapes); s++) {
        const struct qb_type *type = tally->type;
        const size_t k =
            qb_type_is_packed(type) ? shapes[s].blocks * type->block_elements : shapes[s].plain_k;
        check_shape(check, tally, (struct matrix){.n = shapes[s].n, .k = k}, seed, calls,
                    QB_COUNT(calls) - left_out);
    }
}

/* A long prompt, and the longest row of a 70B model. A backend that takes no matrix of so few rows
 * gets more. */
static void check_extents(struct check *check, struct tally *tally)
{
    static const struct call long_prompt[] = {{520, 1}, {2048, 2}},
                             long_rows[] = {{1, 1}, {260, 2}};
    for (size_t n = 16; n <= 256; n *= 16) {
        const size_t skipped = tally->skipped;
        check_shape(check, tally, (struct matrix){.n = n, .k = QB_MAX_BLOCK_ELEMENTS},
                    check->first_seed, long_prompt, QB_COUNT(long_prompt));
        check_shape(check, tally, (struct matrix){.n = n, .k = 28672}, check->first_seed, long_rows,
                    QB_COUNT(long_rows));
        if (tally->skipped == skipped || !tally->passed)
            return;
    }
}

/* A corner or a trial, which the worker makes up and judges by itself. */
static void ask(struct check *check, struct tally *tally, struct worker_request request,
                const char *what, bool advisory)
{
    struct gate_verdict verdict = {0};
    struct worker_reply reply;
    request.type = tally->type->id;
    backend_request_options(&check->request, request.options);
    if (worker_ask(&check->worker, &request, &reply, &verdict))
        verdict = reply.verdict;
    g_autofree char *flags = replay_flags(check, tally, request.seed);
    g_autofree char *replay =
        g_strdup_printf("quantbench check %s%s", flags, check->quick ? " --quick" : "");
    record(check, tally, what, replay, advisory, &verdict);
}

static void check_corners(struct check *check, struct tally *tally)
{
    /* The interface spares `restore` a layout that the backend did not choose. */
    const unsigned offers =
        check->worker.plugin->identity.offers & ~(check->request.layout ? OFFERS_RESTORE : 0U);
    for (size_t i = 0; i < corner_count && tally->failed < FAILURES_SHOWN; i++)
        if (corner_applies(i, tally->type) && !(corners[i].needs & ~offers) &&
            !(check->quick && corners[i].is_slow))
            ask(check, tally,
                (struct worker_request){WORKER_CORNER, .corner = i, .seed = check->first_seed},
                corners[i].name, corners[i].is_advisory);
}

static void conclude(struct check *check, const struct tally *tally)
{
    const struct arithmetic_text declared = arithmetic_spell(&tally->declared, SPELL_PLAIN);
    if (tally->failed)
        printf("%-12s REJECTED\n", tally->name);
    else if (tally->passed)
        printf("%-12s passed %zu checks; the worst error is %.2f of its bound%s%s\n", tally->name,
               tally->passed, tally->worst, *declared.text ? " for " : "", declared.text);
    else
        tell("%s is skipped: %s", tally->name, tally->why_skipped.message);
    fflush(stdout);
    check->passed += tally->passed;
    check->failed += tally->failed;
    check->skipped += tally->skipped;
}

static void check_products(struct check *check, const struct qb_type *type)
{
    struct tally tally = {.type = type};
    g_strlcpy(tally.name, type->name, sizeof tally.name);
    for (uint64_t i = 0; i < check->seeds; i++)
        check_shapes(check, &tally, check->first_seed + i);
    if (!check->quick)
        check_extents(check, &tally);
    if (tally.passed + tally.failed > 0)
        check_corners(check, &tally);
    conclude(check, &tally);
}

static void check_attention(struct check *check, const struct qb_type *type)
{
    struct tally tally = {.type = type};
    snprintf(tally.name, sizeof tally.name, "%s cache", type->name);
    for (uint64_t seed = 0; seed < check->seeds; seed++) {
        for (size_t i = 0; i < attention_trial_count && tally.failed < FAILURES_SHOWN; i++) {
            const struct attention_trial *trial = &attention_trials[i];
            g_autofree char *what = g_strconcat("attention with ", trial->name, NULL);
            if (!(check->quick && trial->is_slow))
                ask(check, &tally,
                    (struct worker_request){WORKER_TRY_ATTENTION, .corner = i,
                                            .is_quick = check->quick,
                                            .seed = check->first_seed + seed},
                    what, trial->is_advisory);
        }
    }
    conclude(check, &tally);
}

/* A layout and a type of activations concern only products. */
static void check_type(struct check *check, const struct qb_type *type)
{
    check_products(check, type);
    if (check->worker.plugin->identity.offers & OFFERS_ATTENTION && attention_takes_type(type) &&
        !check->request.layout && !check->request.activations)
        check_attention(check, type);
}

static const char *choice(const char *flag, const char *const *names, size_t count)
{
    return flag_given(flag) ? names[cli_choice(flag, flag_text(flag), names, count)] : NULL;
}

int command_check(int argc, char **argv)
{
    flags_parse("check", argc, argv);
    const struct cli_values types =
        flag_given("--types") ? cli_types(flag_text("--types")) : cli_usual_types();
    const struct cli_values tiers = cli_tiers(flag_text("--isa"));
    if (tiers.count > 1)
        die("--isa: check takes one tier at a time");
    struct check check = {
        .request = {tiers.count ? qb_tiers[tiers.values[0]].name : NULL,
                    choice("--layouts", qb_layout_names, QB_LAYOUT_COUNT),
                    choice("--activations", qb_activation_names, QB_ACT_COUNT)},
        .quick = flag_given("--quick"),
        .first_seed = flag_integer("--seed"),
        .seeds = flag_integer("--seeds"),
    };
    g_autoptr(GPtrArray) plugins =
        plugins_find(&backend_kind, (const char *[]){argv[1]}, 1, flag_number("--timeout"), NULL);
    check.worker.plugin = plugins->pdata[0];
    for (size_t i = 0; i < types.count; i++)
        check_type(&check, &qb_types[types.values[i]]);
    worker_close(&check.worker);

    if (check.passed + check.failed == 0)
        die("%s supports none of these types, so nothing was checked", argv[1]);
    if (check.warned)
        printf("%zu warning(s)\n", check.warned);
    printf("%zu passed, %zu failed, %zu skipped\n", check.passed, check.failed, check.skipped);
    return check.failed ? STATUS_FAILED_CHECK : STATUS_OK;
}
