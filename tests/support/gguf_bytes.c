#include "tests/support/gguf_bytes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/memory.h"
#include "tests/support/support.h"

void put_number(struct gguf_bytes *file, uint64_t number, size_t size)
{
    assert_true(file->size + size <= sizeof file->data);
    for (size_t i = 0; i < size; i++)
        file->data[file->size++] = (uint8_t)(number >> 8 * (file->big_endian ? size - 1 - i : i));
}

void put_string(struct gguf_bytes *file, const char *text, size_t size)
{
    put_number(file, size, 8);
    for (size_t i = 0; i < size; i++)
        put_number(file, (uint8_t)text[i], 1);
}

void put_header(struct gguf_bytes *file, uint64_t tensors, uint64_t keys)
{
    memcpy(file->data, "GGUF", file->size = 4);
    put_number(file, 3, 4);
    put_number(file, tensors, 8);
    put_number(file, keys, 8);
}

void put_key(struct gguf_bytes *file, const char *key, uint32_t kind)
{
    put_string(file, key, strlen(key));
    put_number(file, kind, 4);
}

void put_shape(struct gguf_bytes *file, uint32_t type, uint64_t k, uint64_t n, uint64_t offset)
{
    put_number(file, 2, 4);
    put_number(file, k, 8);
    put_number(file, n, 8);
    put_number(file, type, 4);
    put_number(file, offset, 8);
}

void put_tensor(struct gguf_bytes *file, const char *name, uint32_t type, uint64_t k,
                uint64_t offset)
{
    put_string(file, name, strlen(name));
    put_shape(file, type, k, 1, offset);
}

void put_padding(struct gguf_bytes *file, size_t alignment)
{
    while (file->size % alignment != 0)
        put_number(file, 0, 1);
}

const char *save_gguf(const struct gguf_bytes *file, const char *name, uint64_t zeros)
{
    const char *path = scratch_file(name, file->data, file->size);
    assert_int_equal(truncate(path, (off_t)(file->size + zeros)), 0);
    return path;
}

static void release_model(void *model)
{
    qb_gguf_close(model);
    free(model);
}

const struct qb_gguf *open_gguf(const char *path)
{
    struct qb_gguf *model = keep_until_exit(calloc(1, sizeof *model), release_model);
    struct qb_error error;
    if (!qb_gguf_open(model, path, &error))
        fail_msg("%s", error.message);
    return model;
}

const char *gguf_refusal(const char *path)
{
    struct qb_gguf model;
    struct qb_error error = {""};
    if (qb_gguf_open(&model, path, &error))
        fail_msg("%s was opened", path);
    assert_memory_equal(error.message, path, strlen(path));
    return format_text("%s", error.message + strlen(path));
}

const float *decode_tensor(const struct qb_gguf *model, const struct qb_gguf_tensor *tensor)
{
    const struct qb_type *type = tensor->tensor.type;
    float *values = keep_until_exit(calloc(tensor->tensor.elements + 1, sizeof *values), free);
    /* In short pieces, so that reading from the middle of a tensor is tested too. */
    for (size_t first = 0, count; first < tensor->tensor.elements; first += count) {
        uint8_t blocks[QB_MAX_BLOCK_ELEMENTS * sizeof(double)];
        struct qb_error error;
        count = qb_min(QB_MAX_BLOCK_ELEMENTS, tensor->tensor.elements - first);
        if (!qb_gguf_read(model, tensor, first, count, blocks, &error))
            fail_msg("%s", error.message);
        qb_decode(type, blocks, count, values + first);
    }
    return values;
}
