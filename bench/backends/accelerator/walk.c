#include "bench/backends/accelerator/walk.h"

#include <stdlib.h>

#include "bench/backends/accelerator/attention.h"
#include "bench/backends/accelerator/buffer.h"
#include "bench/backends/accelerator/choice.h"
#include "bench/backends/accelerator/matrices.h"
#include "bench/backends/accelerator/nodes.h"
#include "kernels/types.h"

/* One graph's computation. */
struct walk {
    struct walker *walker;
    struct ggml_tensor *const *next, *const *end;
    enum ggml_status status;
    struct qb_error *error;
};

/* How a step ends. Steps of ours need the crew at hand if the plug-in can use it. Heavy ones of
 * ggml's, and any other plug-in's, start OpenMP's threads themselves and need it gone. */
enum outcome { DONE, NEEDS_OTHER_CREW, NOT_OURS, FAILED };

static enum outcome outcome_of(bool succeeded)
{
    return succeeded ? DONE : FAILED;
}

static bool has_crew(const struct walk *walk)
{
    return walk->walker->crew.present > 0;
}

static bool flush(struct walk *walk)
{
    return delegate_flush(&walk->walker->delegate, walk->walker->crew.threads, walk->error);
}

static void expose_sources(const struct ggml_tensor *node, size_t first)
{
    for (size_t i = first; i < GGML_MAX_SRC; i++)
        if (node->src[i])
            buffer_expose(node->src[i], false);
    buffer_expose(node, true);
}

/* ---- Steps. Each computes the next node, and may move past further ones that it computes. ---- */

static enum outcome hand_over(struct walk *walk)
{
    struct delegate *delegate = &walk->walker->delegate;
    if (has_crew(walk) && is_heavy(*walk->next))
        return NEEDS_OTHER_CREW;
    expose_sources(*walk->next, 0);
    delegate_add(delegate, *walk->next);
    return outcome_of(delegate->queued < DELEGATE_CAPACITY || flush(walk));
}

static enum outcome look_up(struct walk *walk)
{
    const struct ggml_tensor *node = *walk->next, *table = node->src[0], *ids = node->src[1];
    const size_t row_bytes = table->nb[1];
    expose_sources(node, 1);
    void *blocks = malloc(row_bytes);
    bool found = blocks || qb_fail(walk->error, "out of memory");
    for (size_t i = 0; found && i < (size_t)ids->ne[0]; i++) {
        const int32_t id = *(const int32_t *)((const char *)ids->data + i * ids->nb[0]);
        float *row = (float *)((char *)node->data + i * node->nb[1]);
        found = (id >= 0 && id < table->ne[1]) ||
                qb_fail(walk->error, "%s has no row %d", table->name, id);
        if (found)
            buffer_read(table, table->type == QB_F32 ? row : blocks, (size_t)id * row_bytes,
                        row_bytes);
        if (found && table->type != QB_F32)
            ggml_get_type_traits(table->type)->to_float(blocks, row, table->ne[0]);
    }
    free(blocks);
    return outcome_of(found);
}

/* Adds a product of weights that are prepared in our buffer, if it fits the rest. */
static bool add_sibling(struct siblings *siblings, const struct ggml_tensor *node)
{
    if (siblings->count == MAX_SIBLINGS ||
        (siblings->count && !are_siblings(siblings->nodes[0], node)) || !is_product(node) ||
        !buffer_holds_weights(node->src[0]) ||
        !(siblings->prepared[siblings->count] = buffer_prepared(node->src[0])))
        return false;
    expose_sources(node, 1);
    siblings->nodes[siblings->count++] = node;
    return true;
}

static enum outcome multiply(struct walk *walk)
{
    const struct ggml_tensor *node = *walk->next, *w = node->src[0];
    struct siblings siblings = {0};
    if (!add_sibling(&siblings, node) && !is_loose(w))
        return NOT_OURS;
    if (has_crew(walk) != plugin.multiplies_in_team)
        return NEEDS_OTHER_CREW;
    struct matrices loose = {0};
    if (siblings.count) {
        while (walk->next + 1 < walk->end &&
               (is_idle(walk->next[1]) || add_sibling(&siblings, walk->next[1])))
            walk->next++;
    } else {
        if (!(loose = matrices_prepare(w, w->data, NULL)).count)
            return outcome_of(qb_fail(walk->error, "%s declines %s", plugin.title, w->name));
        siblings = (struct siblings){1, {node}, {loose.prepared}};
        expose_sources(node, 1);
    }
    const bool computed = multiplier_run(&walk->walker->multiplier, &siblings, walk->error);
    matrices_release(&loose);
    return outcome_of(computed);
}

static _Thread_local struct {
    const struct ggml_tensor *node;
    struct qb_attention attention;
    struct qb_attention_plan plan;
} last;

static enum outcome attend(struct walk *walk)
{
    struct walker *walker = walk->walker;
    if (!walk_plans_attention(walker, *walk->next, &last.attention, &last.plan))
        return NOT_OURS;
    if (has_crew(walk) != plugin.attends_in_team)
        return NEEDS_OTHER_CREW;
    last.node = *walk->next;
    expose_sources(last.node, 0);
    return outcome_of(
        scratch_reserve(&walker->attention_scratch, last.plan.scratch_bytes, walk->error) &&
        session_attend(walker->multiplier.session, &last.attention,
                       walker->attention_scratch.memory, &walker->crew, walk->error));
}

/* ---- The walk ---- */

typedef enum outcome step(struct walk *walk);

/* The one to try, or NULL for a node that can only be ggml's. */
static step *step_for(const struct ggml_tensor *node)
{
    const struct ggml_tensor *w = node->src[0];
    if (operation_of(node) == OP_ATTENTION)
        return attend;
    if (is_lookup(node) && buffer_holds_weights(w))
        return look_up;
    return is_product(node) &&
                   (buffer_holds_weights(w) || (is_loose(w) && matrices_are_accepted(w)))
               ? multiply
               : NULL;
}

/* What ggml has queued comes before a step of ours. */
static enum outcome take_step(struct walk *walk)
{
    step *const ours = step_for(*walk->next);
    const enum outcome outcome = !ours ? NOT_OURS : flush(walk) ? ours(walk) : FAILED;
    return outcome == NOT_OURS ? hand_over(walk) : outcome;
}

/* Goes on to the end, or until the crew has to come or to go. */
static void advance(void *argument)
{
    struct walk *walk = argument;
    const struct walker *walker = walk->walker;
    for (; walk->next < walk->end; walk->next++) {
        const enum outcome outcome = is_idle(*walk->next) ? DONE : take_step(walk);
        if (outcome == FAILED)
            walk->status = GGML_STATUS_FAILED;
        else if (!walker->delegate.queued && walker->aborts &&
                 walker->aborts(walker->abort_argument))
            walk->status = GGML_STATUS_ABORTED;
        if (outcome != DONE || walk->status != GGML_STATUS_SUCCESS)
            return;
    }
}

enum ggml_status walk_graph(struct walker *walker, struct ggml_tensor *const *nodes, size_t count,
                            struct qb_error *error)
{
    struct walk walk = {walker, nodes, nodes + count, GGML_STATUS_SUCCESS, error};
    last.node = NULL;
    for (bool with_crew = false; walk.next < walk.end && walk.status == GGML_STATUS_SUCCESS;
         with_crew = !with_crew) {
        if (with_crew)
            crew_lead(&walker->crew, advance, &walk);
        else
            advance(&walk);
    }
    return flush(&walk) ? walk.status : GGML_STATUS_FAILED;
}

bool walk_plans_attention(struct walker *walker, const struct ggml_tensor *node,
                          struct qb_attention *attention, struct qb_attention_plan *plan)
{
    const struct crew *crew = &walker->crew;
    return !walker->leaves_attention && attention_of(node, attention) &&
           session_plan_attention(walker->multiplier.session, attention,
                                  crew->present ? crew->present : crew->threads, plan);
}

bool walk_last_attention(const struct ggml_tensor *node, struct qb_attention *attention,
                         struct qb_attention_plan *plan)
{
    *attention = last.attention;
    *plan = last.plan;
    return node == last.node;
}

bool walker_open(struct walker *walker, struct qb_error *error)
{
    *walker = (struct walker){.multiplier = {.session = session_open(error), .crew = &walker->crew},
                              .leaves_attention = choice_leaves_attention()};
    if (walker->multiplier.session && delegate_open(&walker->delegate, error))
        return true;
    walker_close(walker);
    return false;
}

void walker_close(struct walker *walker)
{
    multiplier_close(&walker->multiplier);
    free(walker->attention_scratch.memory);
    delegate_close(&walker->delegate);
}
