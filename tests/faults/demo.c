/* `make gate-demo`: each fault as a usual benchmark would judge it, and as the gate does. It fails
 * unless every fault is rejected, no diagnosis is wrong and every control passes. Nothing here
 * writes a result file. */
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/gate/attention/judge.h"
#include "bench/gate/findings.h"
#include "bench/gate/oracle.h"
#include "kernels/half.h"
#include "kernels/random.h"
#include "tests/faults/attention.h"
#include "tests/faults/faults.h"

enum { M = 16, N = 64, K = 1024, SEED = 1, CALLS = 24 };

/* A fault or its control, ready to multiply. */
struct side {
    struct setup setup;
    struct candidate candidate;
    struct candidate_weights weights;
    struct gate_verdict verdict;
};

static void open_side(struct side *side, const struct fault *fault, bool broken,
                      const struct qb_tensor *matrix)
{
    *side = (struct side){.setup = {.fault = fault, .broken = broken}};
    setup_open(&side->setup, &side->candidate);
    if (!candidate_prepare(&side->candidate, matrix, 1, 0, &side->weights, &side->verdict) ||
        !candidate_reserve(&side->weights, M, &side->verdict))
        die("%s: %s", fault->name, side->verdict.reason.message);
}

static void close_side(struct side *side)
{
    candidate_release(&side->weights);
    candidate_close(&side->candidate);
}

struct usual_view {
    double speedup, cosine, nmse;
};

static struct usual_view view_of(const struct findings *findings, double speedup)
{
    return (struct usual_view){
        speedup, findings_cosine(findings),
        (findings->got_squares - 2 * findings->dot) / findings->expected_squares + 1};
}

static void print_usual_verdicts(struct usual_view usual)
{
    printf("%-9s %-9s ", usual.cosine >= 0.999 ? "PASSES" : "rejects",
           usual.nmse <= 5e-4 ? "PASSES" : "rejects");
}

static void print_verdict(bool rejected, const struct gate_verdict *verdict, bool with_reason)
{
    printf("%s %.*s\n", rejected ? "rejects" : "PASSES",
           (int)strcspn(verdict->reason.message, with_reason ? "" : ":,"), verdict->reason.message);
}

/* One Gaussian input, zeroed output, a check of the first result, then a timed loop. */
static struct usual_view look_as_usual(const struct fault *fault, const struct qb_tensor *matrix)
{
    static float x[M * K];
    static double expected[M * N], ones[N];
    struct qb_random random = {SEED};
    for (size_t i = 0; i < QB_COUNT(x); i++)
        x[i] = qb_random_normal(&random);
    for (size_t j = 0; j < N; j++)
        ones[j] = 1;
    if (!oracle_answer(matrix, NULL,
                       &(struct oracle_question){.x = x, .rows = M, .expected = expected}, 1, 1))
        die("out of memory");

    struct side sides[2];
    struct findings findings = {0};
    double last[2] = {INFINITY, INFINITY};
    for (size_t broken = 0; broken < 2; broken++) {
        open_side(&sides[broken], fault, broken, matrix);
        memcpy(sides[broken].candidate.x.data, x, sizeof x);
        memset(sides[broken].candidate.y.data, 0, M * N * sizeof(float));
    }
    for (size_t call = 0; call < 2 * CALLS; call++) {
        struct side *side = &sides[call % 2];
        struct candidate_clock clock = {0};
        candidate_multiply(&side->weights, M, FAULT_THREADS, &clock, &side->verdict);
        last[call % 2] = fmin(last[call % 2], clock.wall);
        for (size_t token = 0; call == 1 && token < M; token++)
            findings_add_row(&findings, token, (const float *)side->candidate.y.data + token * N, N,
                             &(struct expected_row){expected + token * N, ones, NULL, 1});
    }
    close_side(&sides[0]);
    close_side(&sides[1]);
    return view_of(&findings, last[0] / last[1]);
}

struct score {
    size_t caught, diagnosed, misdiagnosed;
};

static void demonstrate(const struct fault *fault, bool with_reason, struct score *score)
{
    const struct setup broken = {fault, .broken = true};
    const struct qb_tensor matrix = setup_matrix(&broken, N, K, SEED);
    const struct usual_view usual = look_as_usual(fault, &matrix);
    free(matrix.data);
    const struct gate_verdict control =
        setup_judge((struct setup){.fault = fault}, (struct exam){M, N, K, SEED, CALLS, false});
    /* One token and many are checked in other ways. */
    static const size_t token_counts[] = {1, 256, M};
    struct gate_verdict verdict;
    bool rejected = true, always_right = true, ever_wrong = false;
    for (size_t i = 0; i < QB_COUNT(token_counts); i++) {
        verdict = setup_judge(broken, (struct exam){token_counts[i], N, K, SEED, CALLS, true});
        const bool right = fault->diagnosis && strstr(verdict.diagnosis.message, fault->diagnosis);
        rejected &= verdict.outcome == GATE_REJECTED;
        always_right &= right;
        ever_wrong |= *verdict.diagnosis.message && !right;
    }
    printf("%-31s %-5s %8.2fx  ", fault->name, matrix.type->name, usual.speedup);
    print_usual_verdicts(usual);
    printf("%-9s ", ever_wrong ? "WRONG" : always_right ? "right" : "none");
    print_verdict(rejected, &verdict, with_reason);
    if (with_reason && *verdict.diagnosis.message)
        printf("    %s\n", verdict.diagnosis.message);
    if (control.outcome != GATE_PASSED)
        printf("    but its control fails too: %s\n", control.reason.message);
    score->caught += rejected && control.outcome == GATE_PASSED;
    score->diagnosed += always_right;
    score->misdiagnosed += ever_wrong;
}

static bool demonstrate_all(bool with_reasons)
{
    printf("The speed-up is over the same backend without its fault.\n\n");
    printf("%-31s %-5s %9s  %-9s %-9s %-9s %s\n", "Fault", "Type", "Speed-up", "cos 0.999",
           "NMSE 5e-4", "Diagnosis", "quantbench");
    struct score score = {0};
    for (size_t i = 0; i < fault_count; i++)
        demonstrate(&faults[i], with_reasons, &score);
    printf("\n%zu of %zu faults were rejected, and their controls passed.\n", score.caught,
           fault_count);
    printf("%zu got the right diagnosis, and %zu a wrong one.\n", score.diagnosed,
           score.misdiagnosed);
    return score.caught == fault_count && score.misdiagnosed == 0;
}

/* A few tokens on a Gaussian cache of some thousand positions, with sinks. */
static struct usual_view look_at_attention(enum attention_fault fault)
{
    struct attender attender = {.fault = fault};
    struct candidate candidate;
    struct gate_verdict verdict = {0};
    attender_open(&attender, &candidate);
    const struct attention_shape shape = {QB_F32, 4, 2, 64, 2052, 2};
    const size_t outputs = shape.tokens * shape.heads * shape.head_size;
    const size_t inputs = outputs + 2 * shape.depth * shape.kv_heads * shape.head_size;
    float *q = allocate(inputs, sizeof *q);
    uint16_t *mask = allocate(shape.tokens * shape.depth, sizeof *mask);
    qb_synthesize(qb_type_by_id(QB_F32), SEED, 1, inputs, q);
    mask[shape.depth - 1] = qb_f32_to_f16(-INFINITY);
    struct attention_call call = {&candidate, 1,
                                  .attention = attention_of_shape(&shape, q, q + outputs, mask)};
    call.attention.sinks = q;
    if (!attention_call_prepare(&call, &verdict) ||
        !attention_call_make(&call, &(struct candidate_clock){0}, &verdict))
        die("%s", verdict.reason.message);
    const struct findings findings = attention_findings(&call.attention, &call.plan.declared);
    attention_call_close(&call);
    candidate_close(&candidate);
    free(q);
    free(mask);
    return view_of(&findings, 1);
}

static bool demonstrate_attention(bool with_reasons)
{
    printf("\n%-31s %-9s %-9s %s\n", "Fault in attention", "cos 0.999", "NMSE 5e-4", "quantbench");
    const struct gate_verdict control = attender_try((struct attender){0}, QB_F16, SEED);
    int caught = 0;
    for (enum attention_fault fault = NO_FAULT + 1; fault < ATTENTION_FAULTS; fault++) {
        const struct gate_verdict verdict =
            attender_try((struct attender){.fault = fault}, QB_F16, SEED);
        printf("%-31s ", attention_fault_names[fault]);
        print_usual_verdicts(look_at_attention(fault));
        print_verdict(verdict.outcome == GATE_REJECTED, &verdict, with_reasons);
        caught += verdict.outcome == GATE_REJECTED;
    }
    printf("\n%d of %d faults were rejected, and their control %s%s.\n", caught,
           ATTENTION_FAULTS - 1, control.outcome == GATE_PASSED ? "passed" : "fails ",
           control.reason.message);
    return caught == ATTENTION_FAULTS - 1 && control.outcome == GATE_PASSED;
}

/* Faults that only spoil an operand of the same product have the same control. */
static bool has_new_control(const struct fault *fault)
{
    for (const struct fault *other = faults; other < fault; other++)
        if (other->type == fault->type && other->activations == fault->activations &&
            other->multiply == fault->multiply)
            return false;
    return true;
}

static bool control_passes(const struct fault *fault, const struct arithmetic *declared)
{
    const struct gate_verdict control = setup_judge((struct setup){fault, false, declared, false},
                                                    (struct exam){M, N, K, SEED, 1, false});
    if (control.outcome != GATE_PASSED)
        printf("The control of %s fails: %s\n", fault->name, control.reason.message);
    return control.outcome == GATE_PASSED;
}

/* Prints a row of the table in docs/gate.md. */
static bool demonstrate_under(const struct arithmetic *declared, bool diagnoses)
{
    struct qb_error missed = {""};
    size_t caught = 0;
    bool sound = true;
    for (const struct fault *fault = faults; fault < faults + fault_count; fault++) {
        const struct gate_verdict verdict =
            setup_judge((struct setup){fault, true, declared, false},
                        (struct exam){M, N, K, SEED, CALLS, diagnoses});
        caught += verdict.outcome == GATE_REJECTED;
        if (verdict.outcome != GATE_REJECTED)
            qb_error_set(&missed, "%s%s%s", missed.message, *missed.message ? "; " : "",
                         fault->name);
        const char *diagnosis = verdict.diagnosis.message;
        const bool is_wrong =
            *diagnosis && !(fault->diagnosis && strstr(diagnosis, fault->diagnosis));
        if (*diagnosis)
            printf("    %s%s: %s\n", is_wrong ? "WRONG: " : "", fault->name, diagnosis);
        sound &= !is_wrong && (!has_new_control(fault) || control_passes(fault, declared));
    }
    printf("| `%s` | %zu | %s |\n", arithmetic_spell(declared, SPELL_PLAIN).text, caught,
           *missed.message ? missed.message : "nothing");
    return sound;
}

int main(int argc, char **argv)
{
    const char *const *words = (const char *const *)argv;
    const bool reasons = g_strv_contains(words, "--reasons"); /* each rejection in full */
    const bool declared =
        g_strv_contains(words, "--declared"); /* faults caught under each declaration */
    if (argc != 1 + reasons + declared)
        die("usage: gate-demo [--reasons] [--declared]");
    printf("M = %d, N = %d, K = %d.\n", M, N, K);
    bool sound = declared || demonstrate_all(reasons);
    sound &= declared || demonstrate_attention(reasons);
    for (size_t i = 0; declared && i < declaration_count; i++)
        sound &= demonstrate_under(&declarations[i], reasons);
    return sound ? STATUS_OK : STATUS_FAILED_CHECK;
}
