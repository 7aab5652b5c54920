/* quantbench export-nbits, with its files read back as a safetensors reader would. */
#include <stdlib.h>
#include <string.h>

#include "loaders/export_nbits.h"
#include "loaders/safetensors.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

struct exported {
    json_t *header, *metadata;
    const char *data;
    size_t data_bytes;
};

static struct exported read_exported(const char *path)
{
    size_t size;
    uint64_t header_bytes;
    const char *file = read_file(path, &size);
    memcpy(&header_bytes, file, sizeof header_bytes);
    assert_int_equal(header_bytes % 8, 0);
    json_t *header = parse_json(format_text("%.*s", (int)header_bytes, file + 8));
    return (struct exported){header, json_object_get(header, "__metadata__"),
                             file + 8 + header_bytes, size - 8 - header_bytes};
}

static size_t item(const json_t *array, const char *key, size_t index)
{
    return (size_t)json_integer_value(json_array_get(json_object_get(array, key), index));
}

/* Finds an array that must have this type and size, and counts it off the file's. */
static void *take(struct exported *file, const char *name, const char *suffix, const char *dtype,
                  size_t bytes)
{
    const json_t *array = json_object_get(file->header, format_text("%s%s", name, suffix));
    assert_string_equal(text_at(array, "dtype"), dtype);
    const size_t start = item(array, "data_offsets", 0);
    assert_int_equal(item(array, "data_offsets", 1) - start, bytes);
    assert_int_equal(start % (strtoul(dtype + strcspn(dtype, "1368"), NULL, 10) / 8), 0);
    file->data_bytes -= bytes;
    return (void *)(file->data + start);
}

static const char *note(const struct exported *file, const char *name, const char *key)
{
    return text_at(file->metadata, format_text("%s.%s", name, key));
}

static void check_repacked(struct exported *file, const struct qb_gguf_tensor *source,
                           const void *blocks)
{
    const char *name = source->name;
    const struct qb_type *type = source->tensor.type;
    struct qb_nbits m = {strstr(name, "embd") ? qb_nbits_integer_format_for(type)
                                              : qb_nbits_format_for(type),
                         .n = source->tensor.extents[1], .k = source->tensor.extents[0]};
    m.codes = take(file, name, ".qweight", "U8", m.n * qb_nbits_code_bytes(&m));
    m.scales = take(file, name, ".scales", "F32", m.n * qb_nbits_blocks(&m) * sizeof(float));
    m.zero_points =
        take(file, name, ".zero_points", m.format.fidelity == QB_NBITS_AFFINE ? "F32" : "U8",
             m.n * qb_nbits_zero_point_bytes(&m));
    struct qb_nbits_loss loss = {0};
    struct qb_error error;
    if (!qb_nbits_check(&m, type, blocks, 0, m.n * m.k, &loss, &error))
        fail_msg("%s: %s", name, error.message);
    assert_string_equal(note(file, name, "bits"), format_text("%u", m.format.bits));
    assert_string_equal(note(file, name, "block_size"), format_text("%u", m.format.block_size));
    assert_string_equal(note(file, name, "max_error"), format_text("%.6g", loss.max_error));
    assert_string_equal(note(file, name, "lossless"),
                        m.format.fidelity == QB_NBITS_LOSSLESS ? "true" : "false");
}

static void check_carried(struct exported *file, const struct qb_gguf_tensor *source,
                          const void *blocks)
{
    const struct qb_tensor *tensor = &source->tensor;
    const bool decoded = qb_type_is_packed(tensor->type);
    const size_t bytes = decoded ? tensor->elements * sizeof(float) : tensor->bytes;
    float *values = keep_until_exit(calloc(tensor->elements + 1, sizeof(float)), free);
    qb_decode(tensor->type, blocks, tensor->elements, values);
    assert_memory_equal(take(file, source->name, "", decoded ? "F32" : tensor->type->name, bytes),
                        decoded ? values : blocks, bytes);
    for (size_t i = 0; i < tensor->rank; i++)
        assert_int_equal(item(json_object_get(file->header, source->name), "shape", i),
                         tensor->extents[tensor->rank - 1 - i]);
}

static void check_export(const char *path)
{
    const char *out = scratch_path("out.safetensors");
    assert_status(RUN("quantbench", "export-nbits", path, out), 0);
    struct exported file = read_exported(out);
    struct qb_gguf model;
    struct qb_error error;
    assert_true(qb_gguf_open(&model, path, &error));
    for (const struct qb_gguf_tensor *t = model.tensors; t < model.tensors + model.tensor_count;
         t++) {
        void *blocks = keep_until_exit(malloc(t->tensor.bytes + 1), free);
        assert_true(qb_gguf_read(&model, t, 0, t->tensor.elements, blocks, &error));
        if (t->tensor.rank >= 2 && t->tensor.extents[2] * t->tensor.extents[3] == 1 &&
            qb_type_is_packed(t->tensor.type))
            check_repacked(&file, t, blocks);
        else
            check_carried(&file, t, blocks);
    }
    assert_int_equal(file.data_bytes, 0);
    qb_gguf_close(&model);
}

static void every_tensor_arrives(void **state)
{
    (void)state;
    static const char *const names[] = {
        "types/types",           "types/types-random",     "types/types-edges",
        "ordinary/q4_k_m",       "ordinary/tencent-q1_0",  "ordinary/ranks",
        "ordinary/rank-0",       "ordinary/big-endian",    "ordinary/zero-rows",
        "ordinary/zero-columns", "ordinary/metadata-only", "ordinary/shards/plain-00002-of-00003"};
    for (size_t i = 0; i < QB_COUNT(names); i++)
        check_export(format_text("tests/data/%s.gguf", names[i]));
    /* In more than one piece, with padding in every row's zero points. */
    check_export(write_test_model("long.gguf", &(struct test_tensor){QB_Q4_0, 96, 11000, 1}, 1));
}

static void shapes_are_the_operators(void **state)
{
    (void)state;
    const struct test_tensor tensors[] = {{QB_Q4_0, 96, 5, 1}, {QB_Q4_1, 96, 5, 1}};
    const char *model = write_test_model("odd.gguf", tensors, 2), *out = scratch_path("odd.st");
    const struct execution run =
        RUN("quantbench", "export-nbits", model, out, "--integer-zero-points");
    assert_contains(run.out, "4 bits, block 32, zero point 8");
    assert_contains(run.out, "8 bits, block 32, zero point 128");
    static const char *const shapes[][2] = {{"t0.qweight", "[5, 3, 16]"},
                                            {"t0.scales", "[5, 3]"},
                                            {"t0.zero_points", "[5, 2]"},
                                            {"t1.qweight", "[5, 3, 32]"}};
    const json_t *header = read_exported(out).header;
    for (size_t i = 0; i < QB_COUNT(shapes); i++)
        assert_true(json_equal(json_object_get(json_object_get(header, shapes[i][0]), "shape"),
                               parse_json(shapes[i][1])));
}

static void mistakes_lose_nothing(void **state)
{
    (void)state;
    const char *model = write_test_model("in.gguf", &(struct test_tensor){QB_Q8_0, 32, 2, 1}, 1);
    const char *old = scratch_text("old.safetensors", "old");
    assert_refused(RUN("quantbench", "export-nbits", model, model), "in.gguf");
    assert_refused(RUN("quantbench", "export-nbits", model, scratch_path("no/such")), "no/such");
    assert_refused(RUN("quantbench", "export-nbits", "tests/data/refused/html-page.gguf", old),
                   "web page");
    assert_string_equal(read_file(old, NULL), "old");
    check_export(model);

    struct qb_safetensors file = {0};
    const struct qb_safetensors_array scalar = {"U8", 1, 0, {0}};
    struct qb_error error;
    assert_true(qb_safetensors_declare(&file, "w", ".scales", &scalar, &error));
    assert_false(qb_safetensors_declare(&file, "w.scales", "", &scalar, &error));
    assert_contains(error.message, "used twice");
    assert_false(qb_safetensors_declare(&file, "\xFF", "", &scalar, &error));
    assert_contains(error.message, "not UTF-8");
    qb_safetensors_close(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tensor_arrives),
        cmocka_unit_test(shapes_are_the_operators),
        cmocka_unit_test(mistakes_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
