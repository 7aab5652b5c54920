#include "bench/gate/diagnose/diagnosis.h"

/* On a smaller matrix, different causes give the same output. */
enum { FEWEST_ROWS = 4, SHORTEST_ROW = 16 };

void diagnose(const struct call *rejected, size_t token, size_t column,
              struct gate_verdict *verdict)
{
    const struct gate_case *subject = rejected->subject;
    if (!subject->matrix || subject->key->n < FEWEST_ROWS || subject->key->k < SHORTEST_ROW)
        return;
    struct evidence *evidence = evidence_gather(rejected, token, column);
    struct qb_error cause;
    if (evidence && (diagnose_mistake(evidence, &cause) || diagnose_rounding(evidence, &cause)))
        verdict->diagnosis = cause;
    evidence_free(evidence);
}
