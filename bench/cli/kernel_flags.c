#include "bench/cli/kernel_flags.h"

#include <assert.h>
#include <strings.h>

#include "kernels/cpu.h"

struct cli_values cli_usual_types(void)
{
    return cli_types("q8_0,f16,q4_0,q4_1,q5_0,q5_1,q4_k,q5_k,q6_k,bf16,f32");
}

struct cli_values cli_types(const char *text)
{
    struct cli_values types = {0};
    const char *names[CLI_MAX_ITEMS];
    assert(qb_type_count <= CLI_MAX_ITEMS);
    for (size_t i = 0; i < qb_type_count; i++)
        names[i] = qb_types[i].name;
    if (!text || strcasecmp(text, "all") != 0)
        return text ? cli_choices("--types", text, names, qb_type_count) : types;
    for (; types.count < qb_type_count; types.count++)
        types.values[types.count] = types.count;
    return types;
}

struct cli_values cli_tiers(const char *text)
{
    struct cli_values tiers = {0};
    if (!text)
        return tiers;
    struct cli_list list;
    bool wanted[CLI_MAX_ITEMS] = {0};
    cli_split("--isa", text, &list);
    for (size_t item = 0; item < list.count; item++) {
        const struct qb_tier *tier = NULL;
        struct qb_error error;
        if (strcasecmp(list.items[item], "all") != 0 &&
            !qb_tier_by_name(list.items[item], qb_cpu_features(), &tier, &error))
            die("--isa: %s", error.message);
        for (size_t i = 0; i < qb_tier_count; i++)
            wanted[i] |=
                tier ? &qb_tiers[i] == tier : qb_tier_runs_on(&qb_tiers[i], qb_cpu_features());
    }
    for (size_t i = 0; i < qb_tier_count; i++)
        if (wanted[i])
            tiers.values[tiers.count++] = i;
    return tiers;
}

struct qb_probes cli_probes_of(const struct qb_tier *tier)
{
    return (struct qb_probes){tier->floats->peak, tier->int8->peak, tier->floats->read,
                              tier->bf16 ? tier->bf16->peak : NULL};
}
