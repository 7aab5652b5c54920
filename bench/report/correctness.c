/* Whether every output was right. */
#include "bench/report/sections.h"

enum { REJECTIONS_SHOWN = 2, REASON_WIDTH = 240 };

static const char *tally(const struct run *run)
{
    const size_t untimed = run_count(run, OUTCOME_UNTIMED);
    return interned("%zu passed, %zu rejected, %zu skipped%s", run_count(run, OUTCOME_PASSED),
                    run_count(run, OUTCOME_REJECTED), run_count(run, OUTCOME_SKIPPED),
                    untimed ? interned(", %zu profiled without a check or a time", untimed) : "");
}

void report_gate_facts(struct facts *facts, const struct run *run)
{
    add_fact(facts, "Gate",
             interned("%s%s", run_count(run, OUTCOME_REJECTED) ? "REJECTED: " : "", tally(run)));
}

/* A diagnosis says more than the first wrong value does. */
static void add_rejection(struct qb_document *document, const struct result *result)
{
    const char *reason = *result->diagnosis ? result->diagnosis : result->reason;
    const size_t length = text_line(reason, REASON_WIDTH, true);
    qb_add_block(document, QB_WARNING, "REJECTED %s: %.*s%s", result->name, (int)length, reason,
                 reason[length] ? " ..." : "");
    if (*result->replay_command) {
        qb_add_block(document, QB_PARAGRAPH, "To see it again:");
        qb_add_block(document, QB_COMMAND, "%s", result->replay_command);
    }
}

static gboolean same_fault(const void *first, const void *second)
{
    const struct result *a = first, *b = second;
    return g_str_equal(a->backend, b->backend) && g_str_equal(a->diagnosis, b->diagnosis) &&
           (*a->diagnosis || a->kind == b->kind);
}

/* One for each backend and fault, those that were asked for first. */
static void add_rejections(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (int by_default = false; by_default <= true; by_default++) {
        FOR_EACH_IN(struct result *, result, run->results) {
            if (result->outcome != OUTCOME_REJECTED ||
                result->joined_by_default.yes != by_default || shown->len == REJECTIONS_SHOWN ||
                g_ptr_array_find_with_equal_func(shown, result, same_fault, NULL))
                continue;
            g_ptr_array_add(shown, result);
            add_rejection(document, result);
        }
    }
    if (run_count(run, OUTCOME_REJECTED) > shown->len)
        qb_add_block(document, QB_PARAGRAPH, "The report lists all %zu, under \"Every case\".",
                     run_count(run, OUTCOME_REJECTED));
}

void report_correctness(struct qb_document *document, const struct run *run, bool in_full)
{
    const size_t rejected = run_count(run, OUTCOME_REJECTED),
                 passed = run_count(run, OUTCOME_PASSED);
    if (rejected)
        qb_add_block(document, QB_FAILURE, "No: %zu case%s REJECTED, and %s no time%s.", rejected,
                     rejected == 1 ? " was" : "s were", rejected == 1 ? "has" : "have",
                     run_deciding_rejections(run) ? ""
                                                  : "; all are in peers that were not asked for");
    else if (passed)
        qb_add_block(document, QB_ANSWER, "Yes: all that was timed gave the right output.");
    else
        qb_add_block(document, QB_PARAGRAPH, "Nothing was checked%s.",
                     run_count(run, OUTCOME_UNTIMED) ? ", since a profile only watches memory"
                                                     : "");
    add_rejections(document, run);
    if (*run->context.interrupted)
        qb_add_block(document, QB_WARNING, "This run was interrupted, so cases are missing.");
    if (*run->context.out_of_time)
        qb_add_block(document, QB_WARNING,
                     "--max-time ended this run, so cases are missing or have fewer rounds.");
    if (in_full && (passed || rejected))
        qb_add_block(document, QB_NOTE, "Each case is checked against reference code: %s.",
                     tally(run));
}
