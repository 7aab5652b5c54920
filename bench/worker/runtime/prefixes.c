#include "bench/worker/runtime/prefixes.h"

#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "kernels/memory.h"

struct prefix {
    struct prefix *older;
    void *state;
    size_t bytes, count;
    uint32_t tokens[];
};

/* Of those that these tokens start with; or NULL. */
static const struct prefix *longest_of(const struct prefixes *prefixes, const uint32_t *tokens,
                                       size_t count)
{
    const struct prefix *longest = NULL;
    for (const struct prefix *known = prefixes->newest; known; known = known->older)
        if (known->count <= count && (!longest || known->count > longest->count) &&
            memcmp(known->tokens, tokens, known->count * sizeof *tokens) == 0)
            longest = known;
    return longest;
}

static bool fill_slots(const struct runtime *runtime, const struct prefix *prefix, size_t slots,
                       struct qb_error *error)
{
    runtime->forget();
    for (size_t slot = 0; prefix && slot < slots; slot++)
        if (!runtime->restore(prefix->state, prefix->bytes, slot, error))
            return false;
    return true;
}

static bool extend(struct prefixes *prefixes, const struct runtime *runtime,
                   const struct prefix *start, struct runtime_job *job, struct qb_error *error)
{
    const uint32_t *tokens = runtime_job_part(job, RUNTIME_INPUT);
    const size_t count = job->pass.prefix, known = start ? start->count : 0;
    const struct runtime_step step = {tokens + known, count - known, count - known,
                                      known,          .outputs = 1,  .threads = job->threads};
    if (!fill_slots(runtime, start, 1, error) || !runtime->step(&step, error))
        return false;
    size_t bytes;
    void *state = runtime->save(&bytes);
    if (!state)
        return qb_fail(error, "%s cannot save a sequence", runtime->name);
    struct prefix *added = allocate(1, sizeof *added + count * sizeof *tokens);
    *added = (struct prefix){prefixes->newest, state, bytes, count};
    memcpy(added->tokens, tokens, count * sizeof *tokens);
    *prefixes = (struct prefixes){added, prefixes->bytes + bytes};
    return true;
}

bool prefixes_restore(struct prefixes *prefixes, const struct runtime *runtime,
                      struct runtime_job *job, struct qb_error *error)
{
    const size_t count = job->pass.prefix;
    const struct prefix *prefix = longest_of(prefixes, runtime_job_part(job, RUNTIME_INPUT), count);
    if (count > (prefix ? prefix->count : 0)) {
        if (!extend(prefixes, runtime, prefix, job, error))
            return false;
        prefix = prefixes->newest;
    }
    job->result.prefix_bytes = prefix ? prefix->bytes : 0;
    return fill_slots(runtime, prefix, qb_max(job->pass.slots, 1), error);
}

void prefixes_free(struct prefixes *prefixes)
{
    for (struct prefix *prefix = prefixes->newest, *older; prefix; prefix = older) {
        older = prefix->older;
        free(prefix->state);
        free(prefix);
    }
    *prefixes = (struct prefixes){0};
}
