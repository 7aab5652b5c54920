#include "kernels/tier.h"

#include <stdio.h>
#include <strings.h>

const char *const qb_activation_names[QB_ACT_COUNT] = {"f32", "f16", "bf16", "int8"};

extern const struct qb_tier qb_tier_portable, qb_tier_avx2;

const struct qb_tier *const qb_tiers[] = {
    &qb_tier_portable,
#if defined(__x86_64__)
    &qb_tier_avx2,
#endif
};
const size_t qb_tier_count = QB_COUNT(qb_tiers); /* NOLINT(bugprone-sizeof-expression) */

bool qb_type_is_tuned(const struct qb_type *type)
{
#define IS(tuned) type->id == (tuned) ||
    return QB_TUNED_PACKED_TYPES(IS) QB_TUNED_FLOAT_TYPES(IS) false;
#undef IS
}

const struct qb_tier *qb_tier_best(unsigned features)
{
    size_t best = qb_tier_count - 1;
    while (best > 0 && !qb_tier_runs_on(qb_tiers[best], features))
        best--;
    return qb_tiers[best];
}

bool qb_tier_by_name(const char *name, unsigned features, const struct qb_tier **tier,
                     struct qb_error *error)
{
    char choices[256] = "";
    size_t used = 0;
    for (size_t i = 0; i < qb_tier_count; i++) {
        if (!qb_tier_runs_on(qb_tiers[i], features))
            continue;
        if (strcasecmp(name, qb_tiers[i]->name) == 0) {
            *tier = qb_tiers[i];
            return true;
        }
        used += (size_t)snprintf(choices + used, sizeof choices - used, "%s%s", used ? ", " : "",
                                 qb_tiers[i]->name);
    }
    return qb_fail(error, "this CPU has no tier '%s'; it has %s", name, choices);
}
