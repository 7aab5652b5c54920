#include "bench/gate/attention/declared.h"

#include <inttypes.h>
#include <stdio.h>

enum { FEWEST_BITS = 8, MOST_BITS = 24, FEWEST_IN_GROUP = 8 };

bool attention_rounding_from_plan(const struct qb_attention_plan *plan,
                                  struct attention_rounding *declared, struct qb_error *error)
{
    *declared = (struct attention_rounding){.q = plan->q, .p = plan->p};
    if ((unsigned)plan->q >= GATE_ROUNDINGS)
        return qb_fail(error, "q is no qb_rounding");
    if ((unsigned)plan->p >= GATE_ROUNDINGS || !number_formats[plan->p].nearest)
        return qb_fail(error, "p can be f16 or bf16, and nothing else");
    if (plan->q != QB_ROUND_INT8)
        return (!plan->q_bits && !plan->q_group) ||
               qb_fail(error, "q_bits and q_group are for a q of int8, not %s",
                       rounding_name(plan->q));
    declared->q_bits = plan->q_bits ? plan->q_bits : FEWEST_BITS;
    declared->q_group = plan->q_group ? plan->q_group : GATE_BLOCK;
    if (declared->q_bits < FEWEST_BITS || declared->q_bits > MOST_BITS)
        return qb_fail(error, "q_bits is %" PRIu32 ", not from %d to %d", plan->q_bits, FEWEST_BITS,
                       MOST_BITS);
    return declared->q_group >= FEWEST_IN_GROUP || declared->q_group == QB_GROUP_ROW ||
           qb_fail(error, "q_group is %" PRId32 ", not a row, or %d values or more", plan->q_group,
                   FEWEST_IN_GROUP);
}

bool attention_rounding_equals(const struct attention_rounding *a,
                               const struct attention_rounding *b)
{
    return a->q == b->q && a->p == b->p && a->q_bits == b->q_bits && a->q_group == b->q_group;
}

struct arithmetic_text attention_rounding_spell(const struct attention_rounding *declared)
{
    struct qb_error words = {""}; /* each after a space */
    if (declared->q)
        qb_error_set(&words, " q=%s", rounding_name(declared->q));
    if (declared->q_bits > FEWEST_BITS)
        qb_error_set(&words, "%s q_bits=%" PRIu32, words.message, declared->q_bits);
    if (declared->q_group == QB_GROUP_ROW)
        qb_error_set(&words, "%s q_group=row", words.message);
    else if (declared->q_group && declared->q_group != GATE_BLOCK)
        qb_error_set(&words, "%s q_group=%" PRId32, words.message, declared->q_group);
    if (declared->p)
        qb_error_set(&words, "%s p=%s", words.message, rounding_name(declared->p));
    struct arithmetic_text spelled;
    snprintf(spelled.text, sizeof spelled.text, "%.250s", words.message + 1);
    return spelled;
}
