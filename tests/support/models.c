#include "tests/support/models.h"

#include <stdlib.h>

#include "loaders/gguf_writer.h"
#include "tests/support/support.h"

static bool synthesize(void *context, size_t index, size_t first, size_t count, void *blocks,
                       struct qb_error *error)
{
    (void)error;
    const struct qb_gguf_tensor *tensors = context;
    qb_synthesize(tensors[index].tensor.type, index + first, 0.05F, count, blocks);
    return true;
}

const char *write_test_model(const char *name, const struct test_tensor *tensors, size_t count)
{
    struct qb_error error;
    struct qb_gguf_tensor *table = keep_until_exit(calloc(count + 1, sizeof *table), free);
    for (size_t i = 0; i < count; i++) {
        const uint64_t extents[] = {tensors[i].k, tensors[i].n, tensors[i].stack};
        table[i].name = (char *)format_text("t%zu", i);
        if (!qb_tensor_init(&table[i].tensor, qb_type_by_id(tensors[i].type), QB_LAYOUT_ROWS, 3,
                            extents, &error))
            fail_msg("%s", error.message);
    }
    const struct qb_gguf_contents contents = {
        .tensors = table, .tensor_count = count, .fill = synthesize, .context = table};
    const char *path = scratch_path(name);
    if (!qb_gguf_write(path, &contents, &error))
        fail_msg("%s", error.message);
    return path;
}
