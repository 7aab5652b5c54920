#include "bench/anatomy/scan.h"

#include <errno.h>
#include <omp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/anatomy/anatomy.h"
#include "bench/base/fail.h"
#include "bench/base/interned.h"
#include "kernels/cpu.h"
#include "kernels/fast_decode.h"
#include "kernels/memory.h"

enum { READ_BYTES = 1 << 16, DECODED_VALUES = 4 * QB_MAX_BLOCK_ELEMENTS, MOST_THREADS = 8 };

struct seen {
    bool nonzero, non_finite;
};

/* Where the scales are f16, only they can make a value NaN or infinite. */
static bool is_surely_finite(const struct qb_type *type, const uint8_t *blocks, size_t bytes)
{
    enum { EXPONENT = 0x7C00 };
    bool finite = type->halves > 0;
    for (size_t i = 0; i < type->halves; i++) {
        for (size_t at = type->halves_at + 2 * i; at < bytes; at += type->block_bytes) {
            uint16_t half;
            memcpy(&half, blocks + at, sizeof half);
            finite &= (half & EXPONENT) != EXPONENT;
        }
    }
    return finite;
}

static void look_at_values(const struct qb_type *type, const uint8_t *blocks, size_t count,
                           struct seen *seen)
{
    enum { MAGNITUDE = 0x7FFFFFFF, LOWEST_EXPONENT_BIT = 1 << 23 };
    alignas(QB_CACHE_LINE) uint32_t bits[DECODED_VALUES];
    qb_fast_decode(type, blocks, count, qb_type_by_id(QB_F32), bits, qb_cpu_features());
    uint32_t any = 0, carries = 0; /* only an exponent of all ones carries into the sign */
#pragma omp simd reduction(| : any, carries)
    for (size_t i = 0; i < count; i++) {
        any |= bits[i] & MAGNITUDE;
        carries |= (bits[i] & MAGNITUDE) + LOWEST_EXPONENT_BIT;
    }
    seen->nonzero |= any != 0;
    seen->non_finite |= carries > MAGNITUDE;
}

/* As in a download that reserved its room. Bytes of zero are values of zero in every type. */
static bool is_hole(const struct qb_gguf *model, const struct qb_gguf_tensor *tensor, size_t first,
                    size_t count)
{
    const struct qb_type *type = tensor->tensor.type;
    const struct qb_gguf_shard *shard = &model->shards[tensor->shard];
    const off_t start = (off_t)(tensor->offset + qb_type_bytes(type, first));
    off_t data = lseek(shard->fd, start, SEEK_DATA);
    if (data < 0 && errno == ENXIO)
        data = lseek(shard->fd, 0, SEEK_END);
    return data >= start + (off_t)qb_type_bytes(type, count);
}

static struct seen look_at(const struct qb_gguf *model, const struct qb_gguf_tensor *tensor,
                           size_t first, size_t count, bool until_nonzero)
{
    const struct qb_type *type = tensor->tensor.type;
    const size_t step = READ_BYTES / type->block_bytes * (size_t)type->block_elements;
    struct seen seen = {0};
    if (is_hole(model, tensor, first, count))
        return seen;
    for (size_t done = 0; done < count && !seen.non_finite && !(until_nonzero && seen.nonzero);
         done += step) {
        alignas(QB_CACHE_LINE) uint8_t blocks[READ_BYTES];
        struct qb_error error;
        const size_t read = qb_min(step, count - done);
        if (!qb_gguf_read(model, tensor, first + done, read, blocks, &error))
            die("%s", error.message);
        const bool finite = is_surely_finite(type, blocks, qb_type_bytes(type, read));
        for (size_t at = 0; at < read && !(finite && seen.nonzero); at += DECODED_VALUES)
            look_at_values(type, blocks + qb_type_bytes(type, at),
                           qb_min(DECODED_VALUES, read - at), &seen);
    }
    return seen;
}

bool scan_rows_are_zero(const struct qb_gguf *model, const struct qb_gguf_tensor *tensor,
                        size_t first_row, size_t rows)
{
    const size_t k = tensor->tensor.extents[0];
    return !look_at(model, tensor, first_row * k, rows * k, true).nonzero;
}

static struct tensor_scan scan_tensor(const struct qb_gguf *model,
                                      const struct qb_gguf_tensor *stored)
{
    const struct qb_tensor *tensor = &stored->tensor;
    if (!tensor->elements)
        return (struct tensor_scan){0};
    const enum tensor_role role = anatomy_role_by_name(stored);
    const size_t size = role == ROLE_MATRIX || role == ROLE_EXPERT
                            ? tensor->extents[0] * tensor->extents[1]
                            : tensor->elements;
    struct tensor_scan scan = {.matrices = tensor->elements / size};
    for (size_t i = 0; i < scan.matrices; i++) {
        const struct seen seen = look_at(model, stored, i * size, size, false);
        const enum flaw flaw = seen.non_finite ? FLAW_NON_FINITE : FLAW_ZERO;
        if ((seen.non_finite || !seen.nonzero) && scan.flawed[flaw].count++ == 0)
            scan.flawed[flaw].first = i;
    }
    return scan;
}

struct tensor_scan *scan_model(const struct qb_gguf *model)
{
    struct tensor_scan *scans = allocate(model->tensor_count, sizeof *scans);
#pragma omp parallel for num_threads((int)qb_min((size_t)omp_get_num_procs(), MOST_THREADS)) \
    schedule(dynamic)
    for (size_t i = 0; i < model->tensor_count; i++)
        scans[i] = scan_tensor(model, &model->tensors[i]);
    omp_pause_resource_all(omp_pause_soft); /* idle threads would spin into a timing */
    return scans;
}

const char *scan_describe(const struct qb_gguf_tensor *tensor, const struct tensor_scan *scan,
                          enum flaw flaw)
{
    const size_t count = scan->flawed[flaw].count;
    const char *text = interned("'%.200s' %s", tensor->name,
                                flaw == FLAW_ZERO ? "is all zero" : "holds NaN or infinity");
    if (count == scan->matrices)
        return text;
    return interned("%s in %s %zu of its %zu%s", text,
                    anatomy_role_by_name(tensor) == ROLE_EXPERT ? "expert" : "matrix",
                    scan->flawed[flaw].first, scan->matrices,
                    count > 1 ? interned(", and in %zu more", count - 1) : "");
}

/* Describes the first tensor with the flaw, and counts the others; NULL if there is none. Sound
 * models have biases of zero. */
static const char *summarize(const struct qb_gguf *model, const struct tensor_scan *scans,
                             enum flaw flaw)
{
    const char *text = NULL;
    size_t count = 0;
    for (size_t i = 0; i < model->tensor_count; i++)
        if (scans[i].flawed[flaw].count &&
            !(flaw == FLAW_ZERO && anatomy_matches(model->tensors[i].name, "*.bias")) &&
            count++ == 0)
            text = scan_describe(&model->tensors[i], &scans[i], flaw);
    if (count > 1)
        return interned(
            "%s (the first of %zu such tensors, which `quantbench inspect --check` lists)", text,
            count);
    return text;
}

/* The environment variable that holds the warning of a file that has been scanned. Its name tells
 * this state of the file from any other. */
static const char *variable_of(const struct qb_gguf *model)
{
    struct stat file = {0};
    fstat(model->shards[0].fd, &file);
    return interned("QUANTBENCH_SCANNED_%jx_%jx_%jx_%lx", (uintmax_t)file.st_dev,
                    (uintmax_t)file.st_ino, (uintmax_t)file.st_ctim.tv_sec,
                    (unsigned long)file.st_ctim.tv_nsec);
}

const char *scan_warning(const struct qb_gguf *model)
{
    return getenv(variable_of(model));
}

void scan_before_measuring(const struct qb_gguf *model)
{
    if (scan_warning(model))
        return;
    const char *path = model->shards[0].path;
    g_autofree struct tensor_scan *scans = scan_model(model);
    const char *text = summarize(model, scans, FLAW_NON_FINITE), *warning = "";
    if (text)
        die("%s is damaged: %s", path, text);
    text = summarize(model, scans, FLAW_ZERO);
    if (text) {
        warning = interned("%s: %s; is it an unfinished download, or a merge with blank layers?",
                           basename(path), text);
        tell("warning: %s", warning);
    }
    setenv(variable_of(model), warning, 1);
}
