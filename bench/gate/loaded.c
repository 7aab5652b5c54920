#include "bench/gate/loaded.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/base/fail.h"
#include "bench/gate/placement.h"
#include "kernels/half.h"
#include "kernels/memory.h"
#include "kernels/nbits_check.h"
#include "profiles/process.h"

enum { STEP = 16 << 10 }; /* elements at a time: whole blocks of any type */

static_assert(STEP % QB_MAX_BLOCK_ELEMENTS == 0, "a step must not split a block");

enum { LAZY_SLACK_BYTES = 1 << 20 };

/* A run of one tensor's elements, in the file's order. */
struct step {
    size_t first, count;
    uint8_t stored[STEP * sizeof(double)];
    uint8_t gathered[STEP * sizeof(double)];
    float expected[STEP];
};

/* The step's part of the loaded tensor, in the file's order; NULL if a device would refuse it. */
static const uint8_t *gather(const struct qb_tensor *loaded, enum qb_target target,
                             struct step *step, struct qb_error *error)
{
    size_t offset = qb_type_bytes(loaded->type, step->first), size = loaded->type->block_bytes;
    size_t bytes = qb_type_bytes(loaded->type, step->count);
    if (target == QB_TARGET_DEVICE)
        return qb_stage(loaded, offset, bytes, step->gathered, error) ? step->gathered : NULL;
    if (loaded->layout == QB_LAYOUT_ROWS)
        return (const uint8_t *)loaded->data + offset;
    gate_gather_blocks(loaded, offset / size, bytes / size, step->gathered);
    return step->gathered;
}

/* ---- Comparing ---- */

static bool same_blocks(const struct qb_tensor *loaded, const uint8_t *got, const struct step *step,
                        struct qb_error *error)
{
    if (memcmp(got, step->stored, qb_type_bytes(loaded->type, step->count)) == 0)
        return true;
    size_t at = 0, size = loaded->type->block_bytes;
    while (got[at] == step->stored[at])
        at++;
    return qb_fail(
        error, "byte %zu of %s block %zu is 0x%02X in layout '%s', but 0x%02X in the file",
        at % size, loaded->type->name, step->first / loaded->type->block_elements + at / size,
        got[at], qb_layout_names[loaded->layout], step->stored[at]);
}

/* The reference values as the policy's type holds them. They replace the stored blocks. */
static const void *round_expected(const struct qb_type *type, struct step *step)
{
    if (type->id == QB_F32)
        return step->expected;
    const bool f16 = type->id == QB_F16;
    for (size_t i = 0, count = step->count; i < count; i++) {
        float value = step->expected[i];
        uint16_t half = f16 ? qb_f32_to_f16(value) : qb_f32_to_bf16(value);
        memcpy(step->stored + i * sizeof half, &half, sizeof half);
    }
    return step->stored;
}

static bool same_values(const struct qb_type *stored, const struct qb_type *type,
                        const uint8_t *got, struct step *step, struct qb_error *error)
{
    qb_decode(stored, step->stored, step->count, step->expected);
    const uint8_t *expected = round_expected(type, step);
    if (memcmp(got, expected, qb_type_bytes(type, step->count)) == 0)
        return true;
    for (size_t i = 0; i < step->count; i++) {
        float is, should_be;
        type->decode(got + i * type->block_bytes, &is);
        type->decode(expected + i * type->block_bytes, &should_be);
        if (qb_float_bits(is) != qb_float_bits(should_be) && !(isnan(is) && isnan(should_be)))
            return qb_fail(error, "element %zu is %.9g, but the file's %s gives %.9g as %s",
                           step->first + i, (double)is, stored->name, (double)should_be,
                           type->name);
    }
    return true;
}

static bool check_nbits_step(const struct load_gate *gate, const struct qb_gguf_tensor *source,
                             const struct qb_tensor *loaded, struct step *step,
                             struct qb_error *error)
{
    const struct qb_nbits matrix = qb_tensor_nbits(loaded);
    struct qb_nbits_loss loss = {0}, *total = &gate->losses[source - gate->model->tensors];
    if (!qb_gguf_read(gate->model, source, step->first, step->count, step->stored, error) ||
        !qb_nbits_check(&matrix, loaded->type, step->stored, step->first, step->count, &loss,
                        error))
        return false;
#pragma omp atomic
    total->squared_errors += loss.squared_errors;
#pragma omp atomic
    total->squared_values += loss.squared_values;
    return true;
}

static bool check_step(const struct load_gate *gate, const struct qb_gguf_tensor *source,
                       const struct qb_tensor *loaded, struct step *step, struct qb_error *error)
{
    if (loaded->layout == QB_LAYOUT_NBITS)
        return check_nbits_step(gate, source, loaded, step, error);
    const uint8_t *got = gather(loaded, gate->options->target, step, error);
    if (!got || !qb_gguf_read(gate->model, source, step->first, step->count, step->stored, error))
        return false;
    return gate->options->policy->decodes_to
               ? same_values(source->tensor.type, loaded->type, got, step, error)
               : same_blocks(loaded, got, step, error);
}

/* ---- Whole tensors ---- */

static bool find_layout(const char *name, enum qb_layout *layout, struct qb_error *error)
{
    for (*layout = 0; *layout < QB_LAYOUT_COUNT; ++*layout)
        if (*layout != QB_LAYOUT_NBITS && name && strcmp(name, qb_layout_names[*layout]) == 0)
            return true;
    return qb_fail(error, "its layout '%.32s' is none of rows, blocks, panels and ordered",
                   name ? name : "");
}

/* Fills the planned `tensor` with what the loader shows, if that has the form that the policy calls
 * for. */
static bool view_tensor(const struct load_gate *gate, const struct qb_loader *loader, void *loaded,
                        size_t index, struct qb_tensor *tensor, struct qb_error *error)
{
    const struct qb_policy *policy = gate->options->policy;
    const bool nbits = tensor->layout == QB_LAYOUT_NBITS;
    struct qb_tensor_view view = {.size = sizeof view,
                                  .type = tensor->type->id,
                                  .layout =
                                      qb_layout_names[nbits ? QB_LAYOUT_NBITS : QB_LAYOUT_ROWS]};
    if (loader->view(loaded, index, &view) != QB_LOAD_OK || (!view.data && tensor->bytes))
        return qb_fail(error, "it was not loaded");
    if (view.type != tensor->type->id || view.bytes != tensor->bytes)
        return qb_fail(error, "it is %zu bytes of type %u, but %s calls for %zu bytes of %s",
                       view.bytes, view.type, policy->name, tensor->bytes, tensor->type->name);
    tensor->data = (void *)view.data;
    if (nbits)
        return (uintptr_t)view.data % sizeof(float) == 0 ||
               qb_fail(error,
                       "layout 'nbits' holds floats, but its address is not a multiple of 4");
    return find_layout(view.layout, &tensor->layout, error) &&
           (policy->repacks ||
            qb_tensor_require_layout(tensor, QB_LAYOUT_ROWS, policy->name, error));
}

/* The earliest in the file's order, so that the message does not depend on the threads' timing. */
struct fault {
    size_t tensor, first;
    struct qb_error error;
};

/* Called by every thread of a team, which share out each tensor's steps. */
static struct fault check_share(const struct load_gate *gate, const struct qb_tensor *tensors)
{
    struct fault fault = {.tensor = SIZE_MAX};
    struct step *step = allocate(1, sizeof *step);
    for (size_t i = 0; i < gate->model->tensor_count; i++) {
#pragma omp for schedule(static) nowait
        for (size_t first = 0; first < tensors[i].elements; first += STEP) {
            step->first = first;
            step->count = qb_min(STEP, tensors[i].elements - first);
            if (fault.tensor == SIZE_MAX &&
                !check_step(gate, &gate->model->tensors[i], &tensors[i], step, &fault.error)) {
                fault.tensor = i;
                fault.first = first;
            }
        }
    }
    free(step);
    return fault;
}

static struct fault check_contents(const struct load_gate *gate, const struct qb_tensor *tensors)
{
    struct fault earliest = {.tensor = SIZE_MAX};
#pragma omp parallel num_threads(gate->threads)
    {
        struct fault fault = check_share(gate, tensors);
#pragma omp critical(load_gate)
        if (fault.tensor < earliest.tensor ||
            (fault.tensor == earliest.tensor && fault.first < earliest.first))
            earliest = fault;
    }
    return earliest;
}

static void tally_losses(struct load_gate *gate, const struct qb_tensor *tensors)
{
    for (size_t i = 0; i < gate->model->tensor_count; i++) {
        if (tensors[i].layout != QB_LAYOUT_NBITS ||
            qb_nbits_format_for(tensors[i].type).fidelity == QB_NBITS_LOSSLESS)
            continue;
        const double relative_error = qb_nbits_relative_error(&gate->losses[i]);
        if (gate->loss.tensors++ == 0 || relative_error > gate->loss.worst_error) {
            gate->loss.worst_error = relative_error;
            gate->loss.worst_tensor = i;
        }
    }
}

static struct qb_rss resident_now(void)
{
    struct qb_rss rss;
    return qb_rss_read("/proc/self", &rss) ? rss : (struct qb_rss){0};
}

/* One byte of bookkeeping, or of an emulator's translated code, can bring in a whole huge page, so
 * the first of those says nothing of the tensors. */
static uint64_t arrived_since(const struct qb_rss *before)
{
    const struct qb_rss now = resident_now();
    const uint64_t stray = qb_min(qb_excess(now.huge, before->huge), QB_HUGE_PAGE);
    return qb_excess(now.anonymous + now.file, before->anonymous + before->file + stray);
}

/* What a loader does in view(), or leaves to page faults, is in neither its time nor its memory.
 * The slack is for the code and the bookkeeping that a first view touches. */
static bool was_ready(const struct load_gate *gate, const struct qb_tensor *tensors,
                      double viewing_seconds, const struct qb_rss *before, struct qb_error *error)
{
    const size_t count = gate->model->tensor_count, page = (size_t)getpagesize();
    size_t bytes = 0;
    for (size_t i = 0; i < count; bytes += tensors[i++].bytes)
        for (size_t at = 0; at < tensors[i].bytes; at += page)
            (void)((const volatile uint8_t *)tensors[i].data)[at];
    const uint64_t arrived = arrived_since(before);
    if (arrived > bytes / 20 + LAZY_SLACK_BYTES)
        return qb_fail(error,
                       "it loads lazily: %" PRIu64 " bytes came into memory only when its tensors "
                       "were viewed and read, off the clock. load() must leave them ready for use",
                       arrived);
    return viewing_seconds < gate->load_cpu_seconds / 2 + 0.01 + 1e-5 * (double)count ||
           qb_fail(error,
                   "it loads lazily: view() took %.3f s off the clock, and load() %.3f s. load() "
                   "must leave the tensors ready for use",
                   viewing_seconds, gate->load_cpu_seconds);
}

bool load_gate_check(struct load_gate *gate, const struct qb_loader *loader, void *loaded,
                     struct qb_error *error)
{
    const struct qb_gguf *model = gate->model;
    struct qb_tensor *tensors = allocate(model->tensor_count, sizeof *tensors);
    struct fault fault = {.tensor = SIZE_MAX};
    for (size_t i = 0; i < model->tensor_count; i++)
        tensors[i] = qb_load_plan(&model->tensors[i].tensor, gate->options);
    const struct qb_rss resident = resident_now();
    const double start = qb_thread_cpu_seconds();
    for (size_t i = 0; i < model->tensor_count && fault.tensor == SIZE_MAX; i++) {
        if (!view_tensor(gate, loader, loaded, i, &tensors[i], &fault.error))
            fault.tensor = i;
        gate->repacked_tensors += tensors[i].layout != QB_LAYOUT_ROWS;
    }
    if (fault.tensor == SIZE_MAX &&
        !was_ready(gate, tensors, qb_thread_cpu_seconds() - start, &resident, error)) {
        free(tensors);
        return false;
    }
    gate->losses = allocate(model->tensor_count, sizeof *gate->losses);
    if (fault.tensor == SIZE_MAX)
        fault = check_contents(gate, tensors);
    tally_losses(gate, tensors);
    free(gate->losses);
    free(tensors);
    return fault.tensor == SIZE_MAX ||
           qb_fail(error, "tensor '%s': %s", model->tensors[fault.tensor].name,
                   fault.error.message);
}
