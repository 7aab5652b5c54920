/* Stands in for kernels/cpu.c beside emulated tiers: the CPU has whatever $EMULATED_TIER needs. */
#include <stdlib.h>

#include "kernels/cpu.h"
#include "kernels/tier.h"

unsigned qb_cpu_features(void)
{
    const char *name = getenv("EMULATED_TIER");
    const struct qb_tier *tier;
    if (!name || !qb_tier_by_name(name, ~0U, &tier, &(struct qb_error){""}))
        abort();
    return tier->needs;
}
