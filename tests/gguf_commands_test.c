/* quantbench inspect, dequantize and synth, and the default model. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "loaders/default_model.h"
#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

static const char *data(const char *name)
{
    return format_text("tests/data/%s", name);
}

static json_t *listing(const char *path)
{
    struct execution run = RUN("quantbench", "inspect", path, "--json");
    assert_status(run, 0);
    return parse_json(run.out);
}

static json_t *item(const json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

static void inspect_lists_a_whole_set(void **state)
{
    (void)state;
    const char *path = data("ordinary/shards/plain-00003-of-00003.gguf");
    json_t *root = listing(path), *tensor = item(root, "tensors", 3);
    assert_int_equal(json_array_size(json_object_get(root, "files")), 3);
    assert_true(number_at(root, "floor_bytes") == 4 * 6995);
    assert_true(json_is_null(json_object_get(root, "problem")));
    assert_true(number_at(json_object_get(json_object_get(root, "types"), "Q8_0"), "bytes") ==
                1224);
    assert_string_equal(text_at(tensor, "name"), "blk.0.attn_q.weight");
    assert_string_equal(text_at(tensor, "type"), "Q4_K");
    assert_int_equal(json_integer_value(item(tensor, "shape", 0)), 512);
    assert_true(number_at(tensor, "file") == 1);

    const char *text = RUN("quantbench", "inspect", path).out;
    assert_contains(text, "1728  [512, 6]");
    assert_contains(text, "5.7 kB as stored, and 28.0 kB as f32");
    assert_contains(text, text_at(root, "fingerprint"));
}

static void inspect_explains_unusual_files(void **state)
{
    (void)state;
    struct execution run = RUN("quantbench", "inspect", data("refused/unknown-type.gguf"));
    assert_status(run, 0);
    assert_contains(run.out, "type 77");
    assert_contains(run.err, "newer than this program");
    assert_contains(text_at(listing(data("refused/fork-type.gguf")), "problem"), "ik_llama.cpp");

    run = RUN("quantbench", "inspect", data("refused/truncated-in-data.gguf"));
    assert_refused(run, "needs 6238 bytes and has 4512");
    assert_contains(run.out, "output.weight");
    assert_refused(RUN("quantbench", "inspect", data("refused/html-page.gguf")), "web page");
    assert_contains(RUN("quantbench", "inspect", data("ordinary/metadata-only.gguf")).out,
                    "no tensors");
    assert_contains(RUN("quantbench", "inspect", data("ordinary/tencent-q1_0.gguf")).out,
                    "1040 bytes where Q1_0 needs 576");
}

static void inspect_keeps_text_as_text(void **state)
{
    (void)state;
    static const char text[] = "%s\"\\\n\033[2J\xC2\x9B\xFF\xED\xA0\x80\xC3\xA9\xE2";
    struct gguf_bytes file = {0};
    put_header(&file, 1, 3);
    put_key(&file, text, QB_GGUF_STRING);
    put_string(&file, text, strlen(text));
    put_key(&file, "nan", QB_GGUF_F32);
    put_number(&file, 0x7FC00000, 4);
    put_key(&file, "wide", QB_GGUF_U64);
    put_number(&file, UINT64_MAX, 8);
    put_tensor(&file, text, QB_F32, 1, 0);
    const char *path = save_gguf(&file, "\033.gguf", 64);

    const char *out = RUN("quantbench", "inspect", path).out;
    assert_contains(out,
                    "string  %s\"\\\\x0A\\x1B[2J\\xC2\\x9B\\xFF\\xED\\xA0\\x80\xC3\xA9\\xE2\n");
    assert_lacks(out, "\033");
    json_t *root = listing(path);
    assert_string_equal(text_at(item(root, "tensors", 0), "name"),
                        "%s\"\\\n\033[2J\xC2\x9B\uFFFD\uFFFD\uFFFD\uFFFD\xC3\xA9\uFFFD");
    assert_string_equal(text_at(item(root, "metadata", 1), "value"), "nan");
    assert_string_equal(text_at(item(root, "metadata", 2), "value"), "18446744073709551615");
}

static const struct qb_gguf *dequantized(const char *path)
{
    assert_status(RUN("quantbench", "dequantize", path, scratch_path("f32.gguf")), 0);
    return open_gguf(scratch_path("f32.gguf"));
}

static void dequantize_updates_what_describes_the_file(void **state)
{
    (void)state;
    uint64_t file_type = 1;
    assert_true(qb_gguf_natural(dequantized(data("ordinary/q4_k_m.gguf")), "general.file_type",
                                &file_type));
    assert_int_equal(file_type, 0);
    const struct qb_gguf *merged = dequantized(data("ordinary/shards/plain-00002-of-00003.gguf"));
    assert_null(qb_gguf_entry(merged, "split.count"));
    assert_string_equal(qb_gguf_string(merged, "general.architecture"), "testdata");
    assert_refused(
        RUN("quantbench", "dequantize", data("refused/unknown-type.gguf"), scratch_path("none")),
        "type 77");
    assert_false(file_exists(scratch_path("none")));
}

static const struct qb_gguf *synthesized(const char *types, const char *seed)
{
    const char *path = scratch_path("synth.gguf");
    assert_status(RUN("quantbench", "synth", path, "--layers=1", "--vocabulary=33", "--types",
                      types, "--seed", seed),
                  0);
    return open_gguf(path);
}

static const char *type_of(const struct qb_gguf *model, const char *name)
{
    assert_non_null(qb_gguf_find(model, name));
    return qb_gguf_find(model, name)->tensor.type->name;
}

static double embedding_distance(const struct qb_gguf *a, const struct qb_gguf *b)
{
    const float *x = decode_tensor(a, a->tensors), *y = decode_tensor(b, b->tensors);
    double worst = 0;
    for (size_t i = 0; i < a->tensors->tensor.elements; i++)
        worst = fmax(worst, fabsf(x[i] - y[i]));
    return worst;
}

static void synth_follows_its_flags(void **state)
{
    (void)state;
    const struct qb_gguf *recipe = synthesized("Q4_K_M", "5"),
                         *listed = synthesized("q8_0, tq2_0", "5");
    assert_int_equal(recipe->tensor_count, 13);
    assert_int_equal(recipe->tensors->tensor.extents[1], 33);
    assert_string_equal(type_of(recipe, "blk.0.ffn_down.weight"), "Q6_K");
    assert_string_equal(type_of(recipe, "blk.0.ffn_up.weight"), "Q4_K");
    assert_string_equal(type_of(listed, "blk.0.attn_q.weight"), "TQ2_0");
    assert_string_equal(type_of(listed, "blk.0.attn_k.weight"), "Q8_0");
    assert_string_equal(type_of(listed, "blk.0.attn_q_norm.weight"), "F32");
    assert_true(embedding_distance(recipe, listed) < 0.005);
    assert_true(embedding_distance(synthesized("q8_0,tq2_0", "6"), listed) > 0.05);

    const char *path = scratch_path("none");
    assert_refused(RUN("quantbench", "synth"), "output file");
    assert_refused(RUN("quantbench", "synth", path, "--layers", "0"), "--layers");
    assert_refused(RUN("quantbench", "synth", path, "--types", "q4k"), "Q4_K");
    assert_refused(RUN("quantbench", "synth", path, "--types", "f16,mixed"), "recipe");
}

/* What this program does when it is given an argument. */
static int print_default_model(void)
{
    char path[PATH_MAX];
    struct qb_error error;
    puts(qb_default_model(path, NULL, &error) ? path : error.message);
    return 0;
}

static void an_installed_program_keeps_its_model_in_the_cache(void **state)
{
    (void)state;
    const char *program = format_text("%s/copy", scratch_directory("prefix/bin"));
    assert_status(RUN("cp", build_path("tests/gguf_commands_test"), program), 0);
    const char *home = format_text("HOME=%s", scratch_path("home"));
    const char *path = scratch_text("home/.cache/quantbench/synthetic-1.gguf", "GGUF, but damaged");
    assert_contains(RUN("env", home, "XDG_CACHE_HOME=", program, "-").out, path);
    /* The same with every compiler and CPU. If it has to change, so has the file's number. */
    assert_string_equal(text_at(listing(path), "fingerprint"), "64cdc1b51925f481");

    size_t size;
    const char *small = read_file(data("ordinary/plain.gguf"), &size);
    path = scratch_file("xdg/quantbench/synthetic-1.gguf", small, size);
    assert_contains(
        RUN("env", format_text("XDG_CACHE_HOME=%s", scratch_path("xdg")), program, "-").out, path);
    assert_int_equal(open_gguf(path)->tensor_count, 6);

    scratch_directory("prefix/obj");
    scratch_file("prefix/models/synthetic-1.gguf", small, size);
    assert_contains(RUN("env", home, program, "-").out, "/prefix/models/synthetic-1.gguf");
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return print_default_model();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inspect_lists_a_whole_set),
        cmocka_unit_test(inspect_explains_unusual_files),
        cmocka_unit_test(inspect_keeps_text_as_text),
        cmocka_unit_test(dequantize_updates_what_describes_the_file),
        cmocka_unit_test(synth_follows_its_flags),
        cmocka_unit_test(an_installed_program_keeps_its_model_in_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
