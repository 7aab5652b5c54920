/* Which limits on memory hold for which policy's rows. */
#include <math.h>
#include <string.h>

#include "bench/base/each.h"
#include "bench/load/load_run.h"

static double parse_limit(const struct budget_flag *flag, const char *text)
{
    return flag->is_ratio ? cli_number(flag->name, text, 0, 1e9)
                          : (double)cli_bytes(flag->name, text);
}

static size_t parse_policy(const struct budget_flag *flag, const char *item)
{
    struct qb_error error;
    g_autofree char *name = g_strndup(item, strcspn(item, " ="));
    const struct qb_policy *policy = qb_policy_by_name(name, &error);
    if (!policy)
        die("%s: %s", flag->name, error.message);
    return (size_t)(policy - qb_policies);
}

static void read_budget(struct load_budget *budget, const struct budget_flag *flag)
{
    budget->for_all = NAN;
    for (size_t i = 0; i < qb_policy_count; i++)
        budget->by_policy[i] = NAN;
    const struct cli_list *list = flag_list(flag->name);
    for (size_t i = 0; i < list->count; i++) {
        const char *item = list->items[i], *equals = strchr(item, '=');
        if (equals)
            budget->by_policy[parse_policy(flag, item)] = parse_limit(flag, equals + 1);
        else if (isnan(budget->for_all))
            budget->for_all = parse_limit(flag, item);
        else /* as with a decimal comma */
            die("%s: '%s' holds two limits that name no policy", flag->name, flag_text(flag->name));
    }
}

void load_read_budgets(struct load_run *run)
{
    for (size_t i = 0; i < BUDGET_FLAGS; i++)
        read_budget(&run->budgets[i], &budget_flags[i]);
}

/* A baseline is there to be wasteful, so only a limit that names it holds for it. */
static double limit_for(const struct load_budget *budget, const struct qb_policy *policy)
{
    const double named = budget->by_policy[policy - qb_policies];
    return isnan(named) && !policy->baseline ? budget->for_all : named;
}

static void apply_budget(const struct load_run *run, const struct load_budget *budget,
                         const struct budget_flag *flag)
{
    bool is_due[LOAD_MAX_POLICIES] = {0}, is_applied[LOAD_MAX_POLICIES] = {0}, any_applied = false;
    FOR_EACH_IN(const struct load_row *, row, run->rows) {
        const struct qb_policy *policy = row->job.options.policy;
        /* Building a peer must not break a job that does not mention it. */
        if (isnan(limit_for(budget, policy)) || !row->job.plugin->asked_for)
            continue;
        is_due[policy - qb_policies] = true;
        if (!loader_offers(row->job.plugin, policy))
            continue;
        footprint_limit(row->result, flag, limit_for(budget, policy));
        any_applied = is_applied[policy - qb_policies] = true;
    }
    for (size_t i = 0; i < qb_policy_count; i++)
        if (!is_applied[i] && (is_due[i] || !isnan(budget->by_policy[i])))
            die("%s: the budget for %s cannot be checked: %s", flag->name, qb_policies[i].name,
                is_due[i] ? "no loader offers that policy" : "this run leaves it out");
    if (!any_applied && !isnan(budget->for_all))
        die("%s: the budget cannot be checked: it holds for no load of this run. A baseline has "
            "to be named, as in copy=%s",
            flag->name, flag_text(flag->name));
}

void load_apply_budgets(const struct load_run *run)
{
    for (size_t i = 0; i < BUDGET_FLAGS; i++)
        apply_budget(run, &run->budgets[i], &budget_flags[i]);
    FOR_EACH_IN(const struct load_row *, row, run->rows)
        budget_judge(row->result); /* as not checked, until the row has run */
}
