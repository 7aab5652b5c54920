/* The parts of quantbench-model that a whole run cannot pin down. */
#include <math.h>
#include <string.h>

#include "bench/model/engine/quality.h"
#include "bench/worker/runtime/importance.h"
#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

static void quality_is_that_of_its_definitions(void **unused)
{
    (void)unused;
    /* Two layers and the final state, of two tokens. */
    size_t starts[] = {0, 2, 4, 6};
    float wanted[] = {1, 0, 1, 0, 1, 0, 1, 0, 3, 4, 100, 0};
    float got[] = {1, 0.25F, 1, 0.25F, 1, 1, 1, 1, 4, 3, 207, 0};
    float wanted_logits[] = {logf(3), 0, 1, 2}, logits[] = {5, 5 + logf(3), 8, 9};
    int32_t next[] = {0, TRACE_NO_TOKEN};
    const struct quality quality =
        quality_of(&(struct trace){2, 2, starts, got, 2, 2, logits, .next = next},
                   &(struct trace){2, 2, starts, wanted, 2, 2, wanted_logits, .next = next},
                   &(struct ranking_set){0});
    assert_true(fabs(quality.cosine - 0.98) < 1e-12 && fabs(quality.lowest_cosine - 0.96) < 1e-12);
    assert_true(quality.magnitude == 2 && quality.top1_agreement == 0.5);
    assert_true(quality.worst_layer == 1 && quality.worst_layer_growth == 0.75);
    assert_true(fabs(quality.kl_divergence - log(3) / 4) < 1e-6);
    assert_true(fabs(quality.perplexity - 4) < 1e-5);
    assert_true(fabs(quality.reference_perplexity - 4.0 / 3) < 1e-5);
}

static void a_text_is_spelled_with_the_longest_tokens(void **unused)
{
    (void)unused;
    const char *const words[] = {"<0x20>", "<0x21>", "a", "at", "Ġc", "Ġcat", "▁s", "Ċ", "Ġsat"};
    static struct gguf_bytes bytes;
    put_header(&bytes, 0, 1);
    put_key(&bytes, "tokenizer.ggml.tokens", QB_GGUF_ARRAY);
    put_number(&bytes, QB_GGUF_STRING, 4);
    put_number(&bytes, QB_COUNT(words), 8);
    for (size_t i = 0; i < QB_COUNT(words); i++)
        put_string(&bytes, words[i], strlen(words[i]));
    put_padding(&bytes, 32);
    const struct qb_gguf *file = open_gguf(save_gguf(&bytes, "words.gguf", 0));

    /* The last word is beyond the vocabulary, and there is none for "?". */
    const uint32_t wanted[] = {2, 5, 6, 3, 1, 7, 0};
    struct tokens tokens = {0};
    assert_true(tokens_spell(&tokens, file, QB_COUNT(words) - 1, "a cat sat?!\n ", 99, 1));
    assert_int_equal(tokens.count, QB_COUNT(wanted));
    assert_memory_equal(tokens.ids, wanted, sizeof wanted);
    tokens_free(&tokens);
}

/* Rows 0 and 1 meet the first of three experts, and row 2 the last. */
static struct runtime_row row_of_experts(const struct runtime_product *product, size_t index)
{
    (void)product;
    static const float x[][2] = {{1, 2}, {3, -4}, {5, 0}};
    return (struct runtime_row){x[index], .matrix = index & 2};
}

static void assert_means(const char *path, const float *wanted, size_t count)
{
    struct imatrix matrix = {0};
    struct qb_error error;
    assert_true(importance_read(&matrix, path, &error));
    assert_int_equal(matrix.count, 1);
    const struct importance *only = matrix.items[0];
    assert_string_equal(only->tensor, "blk.0.w");
    assert_int_equal(only->k * only->matrices, count);
    assert_memory_equal(only->values, wanted, count * sizeof *wanted);
    importance_free(&matrix);
}

static void an_importance_matrix_holds_mean_squares_in_either_format(void **unused)
{
    (void)unused;
    struct imatrix matrix = {0};
    struct qb_error error;
    const char *const tensors[] = {"blk.0.w", "output.weight", "blk.0.w"};
    for (size_t i = 0; i < QB_COUNT(tensors); i++)
        importance_add(&matrix, &(struct runtime_product){tensors[i], .k = 2, .rows = 3,
                                                          .matrices = 3, .row = row_of_experts});
    assert_true(importance_write(&matrix, scratch_path("new.gguf"), 2, 3, &error));
    importance_free(&matrix);
    assert_means(scratch_path("new.gguf"), (float[]){5, 10, 1, 1, 25, 0}, 6);

    /* Two calls, and the sums 2 and 8. */
    static const char older[] = "\1\0\0\0\7\0\0\0blk.0.w\2\0\0\0\2\0\0\0\0\0\0\x40\0\0\0\x41";
    assert_means(scratch_file("old.dat", older, sizeof older - 1), (float[]){1, 4}, 2);
    for (size_t size = 0; size < sizeof older - 1; size++) {
        assert_false(importance_read(&matrix, scratch_file("cut.dat", older, size), &error));
        assert_contains(error.message, "no importance matrix");
        importance_free(&matrix);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quality_is_that_of_its_definitions),
        cmocka_unit_test(a_text_is_spelled_with_the_longest_tokens),
        cmocka_unit_test(an_importance_matrix_holds_mean_squares_in_either_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
