/* What a file is, what its tensors are for, and whether their values are sound. */
#include <stdlib.h>
#include <string.h>

#include "bench/anatomy/scan.h"
#include "bench/model/network.h"
#include "loaders/gguf_writer.h"
#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

/* A file is sketched in words. "key=value" is metadata, where a leading dot stands for the
 * architecture. "name:KxNxS" is a tensor, which may go on with ":TYPE", and then with ":zero" or
 * ":nan" and the number of the matrix that is so. Only the last value of that matrix is NaN. */
enum { MOST_WORDS = 64 };

struct sketch {
    struct qb_gguf_entry entries[MOST_WORDS];
    struct qb_gguf_tensor tensors[MOST_WORDS];
    const char *flaws[MOST_WORDS];
    size_t entry_count, tensor_count;
};

static void sketch_entry(struct sketch *sketch, const char *architecture, char *value)
{
    const char *key = strsep(&value, "=");
    char *end;
    struct qb_gguf_entry entry = {(char *)format_text("%s%s", *key == '.' ? architecture : "", key),
                                  QB_GGUF_U32, .natural = strtoul(value, &end, 10)};
    if (*end)
        entry = (struct qb_gguf_entry){entry.key, QB_GGUF_STRING, .length = strlen(value),
                                       .text = value};
    sketch->entries[sketch->entry_count++] = entry;
}

static void sketch_tensor(struct sketch *sketch, char *rest)
{
    struct qb_gguf_tensor *tensor = &sketch->tensors[sketch->tensor_count];
    tensor->name = strsep(&rest, ":");
    uint64_t extents[QB_MAX_RANK];
    uint32_t rank = 0;
    for (char *shape = strsep(&rest, ":"); shape;)
        extents[rank++] = strtoul(strsep(&shape, "x"), NULL, 10);
    const struct qb_type *type = qb_type_by_name(rest ? strsep(&rest, ":") : "f16");
    struct qb_error error;
    assert_true(qb_tensor_init(&tensor->tensor, type, QB_LAYOUT_ROWS, rank, extents, &error));
    sketch->flaws[sketch->tensor_count++] = rest;
}

static bool fill(void *context, size_t index, size_t first, size_t count, void *blocks,
                 struct qb_error *error)
{
    (void)error;
    const struct sketch *sketch = context;
    const struct qb_tensor *tensor = &sketch->tensors[index].tensor;
    const struct qb_type *type = tensor->type;
    const char *flaw = sketch->flaws[index];
    const size_t size = tensor->extents[0] * tensor->extents[1];
    qb_synthesize(type, index + first, 0.05F, count, blocks);
    for (size_t at = 0; flaw && at < count; at += type->block_elements) {
        uint8_t *block = (uint8_t *)blocks + qb_type_bytes(type, at);
        if ((first + at) / size != strtoul(flaw + strcspn(flaw, "0123456789"), NULL, 10))
            continue;
        if (*flaw == 'z')
            memset(block, 0, type->block_bytes);
        else if ((first + at + type->block_elements) % size == 0)
            memset(block, 0xFF, type->block_bytes);
    }
    return true;
}

static const char *sketched(const char *architecture, const char *words)
{
    static size_t files;
    struct sketch sketch = {0};
    char *rest = (char *)format_text("general.architecture=%s %s", architecture, words);
    while (rest) {
        char *word = strsep(&rest, " ");
        if (strchr(word, '='))
            sketch_entry(&sketch, architecture, word);
        else if (*word)
            sketch_tensor(&sketch, word);
    }
    const struct qb_gguf_contents contents = {sketch.entries, sketch.entry_count,  NULL,
                                              sketch.tensors, sketch.tensor_count, fill,
                                              &sketch};
    const char *path = scratch_path(format_text("%zu.gguf", files++));
    struct qb_error error;
    if (!qb_gguf_write(path, &contents, &error))
        fail_msg("%s", error.message);
    return path;
}

#define TABLE "token_embd.weight:32x40 "

static void kinds_follow_from_keys_and_tensors(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"decoder", "gpt2", TABLE},
        {"decoder", "pangu-embedded", TABLE},
        {"decoder", "llada", TABLE ".attention.causal=0"},
        {"decoder", "qwen3", TABLE ".pooling_type=0 cls.output.weight:32x2"},
        {"encoder", "qwen3", TABLE ".pooling_type=3 output.weight:32x40"},
        {"encoder", "lfm2", TABLE ".attention.causal=0"},
        {"encoder", "t5encoder", TABLE},
        {"encoder", "bert", TABLE "cls.weight:32x32"},
        {"encoder", "bert", TABLE ".pooling_type=1 cls.output.weight:32"},
        {"reranker", "bert", TABLE "cls.output.weight:32"},
        {"reranker", "bert", TABLE ".pooling_type=4 cls.output.weight:32 cls.output.bias:1"},
        {"reranker", "jina-bert-v2", TABLE "cls.weight:32"},
        {"reranker", "qwen3", TABLE ".pooling_type=4 cls.output.weight:32x2"},
        {"adapter", "llama", "general.type=adapter"},
        {"imatrix", "none", "general.type=imatrix"},
        {"projector", "clip", ""},
        {"other", "flux", "img_in.weight:32x32"},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const char *kind =
            model_kind_names[anatomy_kind(open_gguf(sketched(cases[i][1], cases[i][2])))];
        if (strcmp(kind, cases[i][0]) != 0)
            fail_msg("%s with %s is a %s", cases[i][1], cases[i][2], kind);
    }
}

static json_t *item(const json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

static void roles_and_uses_follow_from_names_and_settings(void **state)
{
    (void)state;
    static const struct {
        const char *tensor, *others, *role;
        double use;
    } cases[] = {
        {"output.weight:32x40", "", "head", 1},
        {"output.weight:32x40", ".pooling_type=3", "unused", 0},
        {"cls.weight:32x32", "", "classifier", 0},
        {"per_layer_token_embd.weight:64x40", "", "table", 0},
        {"enc.blk.0.attn_rel_b.weight:32x32", "", "table", 0},
        {"altup_unembd_proj.weight:32x32x3", "", "matrix", 1},
        {"blk.0.attn_k_b.weight:32x32x8", ".expert_used_count=2", "matrix", 1},
        {"blk.0.ffn_up_exps.weight:32x32x8", ".expert_used_count=2", "expert", 0.25},
        {"blk.0.ffn_up.7.weight:32x32", ".expert_count=8 .expert_used_count=2", "expert", 0.25},
        {"blk.0.ffn_up_exps.bias:32x8", ".expert_used_count=2", "elementwise", 0},
        {"blk.0.ssm_norm.weight:64x2", "", "elementwise", 0},
        {"blk.0.ssm_conv1d.weight:4x64", "", "convolution", 0},
        {"blk.0.shortconv.in_proj.weight:32x96", "", "matrix", 1},
        {"blk.0.cca_conv_grp.weight:32x32x4x2", "", "matrix", 1},
        {"stem.weight:32x32x3x4", "", "convolution", 0},
        {"v.blk.0.attn_q.weight:32x32", "", "tower", 0},
        {"v.blk.0.attn_q.weight:32x32", "general.type=mmproj", "matrix", 1},
        {"blk.1.attn_q.weight:32x32", ".block_count=3 .nextn_predict_layers=1", "matrix", 1},
        {"blk.2.attn_q.weight:32x32", ".block_count=3 .nextn_predict_layers=1", "draft", 0},
        {"blk.2.attn_k.weight:32x32", ".block_count=3 .attention.shared_kv_layers=1", "unused", 0},
        {"blk.0.attn_q.weight:32x32", ".num_loops=2", "matrix", 2},
        {"blk.0.attn_q.weight.lora_b:8x32", "general.type=adapter", "matrix", 1},
        {"blk.0.ffn_up_exps.weight.in_sum2:32x8", "general.type=imatrix", "statistics", 0},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const char *path =
            sketched("new", format_text("%s " TABLE "%s", cases[i].tensor, cases[i].others));
        const json_t *tensor =
            item(parse_json(RUN("quantbench", "inspect", path, "--json").out), "tensors", 0);
        if (strcmp(text_at(tensor, "role"), cases[i].role) != 0 ||
            number_at(tensor, "use") != cases[i].use)
            fail_msg("%s with '%s' is a %s of use %g", cases[i].tensor, cases[i].others,
                     text_at(tensor, "role"), number_at(tensor, "use"));
    }
}

static struct network *opened(const char *path)
{
    static struct network network;
    if (network.path)
        network_close(&network);
    network_open(&network, path);
    return &network;
}

static void a_replay_holds_what_a_token_meets(void **state)
{
    (void)state;
    static const char words[] =
        TABLE ".block_count=2 .nextn_predict_layers=1 .expert_count=3 .expert_used_count=2 "
              "blk.0.ffn_up.0.weight:32x64 blk.0.ffn_up.1.weight:32x64 blk.0.ffn_up.2.weight:32x64 "
              "blk.0.ffn_down_exps.weight:64x32x3 blk.1.attn_q.weight:32x32 v.blk.0.w:32x32";
    const struct network *network = opened(sketched("new", words));
    assert_int_equal(network->layer_count, 1);
    assert_int_equal(network->matrix_count, 4);
    assert_int_equal(network->matrices[1].first_row, 32);
    assert_int_equal(network->head.n, 40);

    struct matrix_shape *shapes;
    assert_int_equal(matrix_shapes(&network->file, &shapes), 3);
    assert_float_equal(shapes[0].share, 4096.0 / (2 * 4096 + 1280), 1e-6);
    free(shapes);
    assert_int_equal(opened(sketched("bert", words))->head.n, 0);
}

static const char trunk[] =
    TABLE ".block_count=1 .embedding_length=32 .feed_forward_length=32 .attention.head_count=1 "
          "output_norm.weight:32 blk.0.attn_norm.weight:32 blk.0.ffn_norm.weight:32 "
          "blk.0.attn_q.weight:32x32 blk.0.attn_k.weight:32x32 blk.0.attn_v.weight:32x32 "
          "blk.0.attn_output.weight:32x32 blk.0.ffn_gate.weight:32x32 blk.0.ffn_up.weight:32x32 "
          "blk.0.ffn_down.weight:32x32";

static const struct network *qwen3_with(const char *words)
{
    return opened(sketched("qwen3", format_text("%s %s", trunk, words)));
}

static void the_native_pass_takes_each_kinds_head(void **state)
{
    (void)state;
    static const struct {
        const char *words;
        enum model_kind kind;
        size_t rows;
    } cases[] = {
        {".attention.causal=1 .logit_scale=0 .attention.sliding_window=8", KIND_DECODER, 40},
        {".pooling_type=3", KIND_ENCODER, 0},
        {".pooling_type=3 output.weight:32x40", KIND_ENCODER, 0},
        {".pooling_type=4 output.weight:32x40 cls.output.weight:32x2", KIND_RERANKER, 2},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const struct network *network = qwen3_with(cases[i].words);
        assert_string_equal(network->why_replay.message, "");
        assert_int_equal(network->kind, cases[i].kind);
        assert_int_equal(network->head.n, cases[i].rows);
    }
}

static void the_native_pass_declines_other_arithmetic(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {".attention.causal=0", "qwen3.attention.causal"},
        {".attention.scale=2", "qwen3.attention.scale"},
        {".attention.value_length=16", "qwen3.attention.value_length"},
        {"prism.hadamard.version=1", "prism.hadamard.version"},
        {".pooling_type=4", "cls.output.weight"},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++)
        assert_contains(qwen3_with(cases[i][0])->why_replay.message, cases[i][1]);
}

static void put_pair(struct gguf_bytes *file, const char *key, uint64_t first, uint64_t second)
{
    put_key(file, key, QB_GGUF_ARRAY);
    put_number(file, QB_GGUF_I32, 4);
    put_number(file, 2, 8);
    put_number(file, first, 4);
    put_number(file, second, 4);
}

static void arrays_are_shown_used_and_named(void **state)
{
    (void)state;
    struct gguf_bytes file = {.big_endian = true};
    put_header(&file, 1, 4);
    put_key(&file, "general.architecture", QB_GGUF_STRING);
    put_string(&file, "llama", 5);
    put_pair(&file, "llama.block_count", 7, UINT32_MAX);
    put_pair(&file, "llama.expert_used_count", 3, 1);
    put_key(&file, "labels", QB_GGUF_ARRAY);
    put_number(&file, QB_GGUF_STRING, 4);
    put_number(&file, 2, 8);
    put_string(&file, "yes", 3);
    put_string(&file, "no", 2);
    put_string(&file, "blk.1.ffn_up_exps.weight", 24);
    put_number(&file, 3, 4);
    const uint64_t extents[] = {32, 2, 4};
    for (size_t i = 0; i < QB_COUNT(extents); i++)
        put_number(&file, extents[i], 8);
    put_number(&file, QB_F32, 4);
    put_number(&file, 0, 8);
    put_padding(&file, 32);
    const char *path = save_gguf(&file, "arrays.gguf", 1024);

    const char *text = RUN("quantbench", "inspect", path).out;
    assert_contains(text, "2 x i32: [7, -1]");
    assert_contains(text, "2 x string: [yes, no]");
    const json_t *root = parse_json(RUN("quantbench", "inspect", path, "--json").out);
    assert_string_equal(text_at(root, "kind"), "other");
    assert_string_equal(json_string_value(item(item(root, "metadata", 3), "value", 1)), "no");
    assert_true(number_at(item(root, "tensors", 0), "use") == 0.25);
    assert_contains(opened(path)->why_replay.message, "llama.block_count is a list");
}

static void the_scan_reaches_the_last_value_of_every_type(void **state)
{
    (void)state;
    static const char *const types[] = {"f32",  "f16",  "bf16", "f8_e4m3", "q8_0",
                                        "q4_k", "q6_k", "q8_k", "iq1_m"};
    for (size_t i = 0; i < QB_COUNT(types); i++) {
        const struct qb_gguf *model =
            open_gguf(sketched("new", format_text("a:512x2:%s b:512x640:%s:nan c:512x2x3:%s:zero1",
                                                  types[i], types[i], types[i])));
        struct tensor_scan *scans = keep_until_exit(scan_model(model), free);
        for (size_t t = 0; t < 3; t++) {
            assert_int_equal(scans[t].flawed[FLAW_NON_FINITE].count, t == 1);
            assert_int_equal(scans[t].flawed[FLAW_ZERO].count, t == 2);
        }
        assert_int_equal(scans[2].flawed[FLAW_ZERO].first, 1);
    }
}

static void a_damaged_expert_is_named_and_refused(void **state)
{
    (void)state;
    static const char finding[] = "'blk.0.ffn_up_exps.weight' holds NaN or infinity in expert 20";
    const char *path =
        sketched("new", TABLE ".expert_used_count=2 blk.0.ffn_up_exps.weight:32x8x32:q4_0:nan20");
    struct execution run = RUN("quantbench", "inspect", path, "--check");
    assert_status(run, 1);
    assert_contains(run.out, finding);
    run = RUN("quantbench", "inspect", path, "--check", "--json");
    assert_status(run, 1);
    assert_true(number_at(item(parse_json(run.out), "non_finite", 0), "first_matrix") == 20);
    assert_refused(RUN("quantbench-model", "-m", path), finding);
    assert_refused(RUN("quantbench", "bench", "-m", path, "-o", scratch_path("nan")), finding);
}

static void zeros_are_named_and_passed_over(void **state)
{
    (void)state;
    const char *path = sketched("new", TABLE "blk.0.w.bias:64:f32:zero blk.0.w:64x64:q8_0:zero "
                                             "blk.1.w:64x64:q8_0 blk.2.w:64x256:q8_0:zero");
    const struct execution run = RUN("quantbench", "inspect", path, "--check");
    assert_status(run, 0);
    assert_contains(run.out, "'blk.2.w' is all zero");
    assert_contains(RUN("quantbench-model", "-m", path, "--benchmark_list_tests").err,
                    "'blk.0.w' is all zero (the first of 2");

    const struct network *network = opened(path);
    assert_int_equal(network_stand_in(network, 0), 1);
    struct matrix_shape *shapes;
    const size_t count = matrix_shapes(&network->file, &shapes);
    assert_string_equal(shapes[matrix_main_shape(shapes, count)].tensors[0]->name, "blk.1.w");
    free(shapes);
}

static void what_is_no_model_gets_no_speed(void **state)
{
    (void)state;
    const char *adapter = sketched("llama", "general.type=adapter blk.0.attn_q.weight.lora_a:32x8");
    const char *imatrix = sketched("none", "general.type=imatrix blk.0.attn_q.weight.in_sum2:32x8");
    assert_refused(RUN("quantbench-model", "-m", adapter), "is an adapter");
    assert_refused(RUN("quantbench-gemm", "-m", imatrix), "is an importance matrix");
    assert_status(RUN("quantbench", "bench", "--quick", "-t", "1", "-m", imatrix, "-o",
                      scratch_path("imatrix")),
                  0);
    assert_true(file_exists(scratch_path("imatrix/load.json")));
    assert_false(file_exists(scratch_path("imatrix/model.json")));
}

static void type_4_has_two_explanations(void **state)
{
    (void)state;
    struct gguf_bytes file = {0};
    put_header(&file, 1, 0);
    put_tensor(&file, "w", 4, 32, 0);
    const char *refusal = gguf_refusal(save_gguf(&file, "type-4.gguf", 64));
    assert_contains(refusal, "Q4_2");
    assert_contains(refusal, "MXFP4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kinds_follow_from_keys_and_tensors),
        cmocka_unit_test(roles_and_uses_follow_from_names_and_settings),
        cmocka_unit_test(a_replay_holds_what_a_token_meets),
        cmocka_unit_test(the_native_pass_takes_each_kinds_head),
        cmocka_unit_test(the_native_pass_declines_other_arithmetic),
        cmocka_unit_test(arrays_are_shown_used_and_named),
        cmocka_unit_test(the_scan_reaches_the_last_value_of_every_type),
        cmocka_unit_test(a_damaged_expert_is_named_and_refused),
        cmocka_unit_test(zeros_are_named_and_passed_over),
        cmocka_unit_test(what_is_no_model_gets_no_speed),
        cmocka_unit_test(type_4_has_two_explanations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
