/* One test for each row of tests/data/MANIFEST.tsv. */
#include <math.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/half.h"
#include "loaders/dequantize.h"
#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

struct row {
    const char *file, *expect;
};

static const char *data_path(const char *name)
{
    return format_text("tests/data/%s", name);
}

static void assert_same_tensors(const struct qb_gguf *model, const struct qb_gguf *expected)
{
    assert_int_equal(model->tensor_count, expected->tensor_count);
    for (size_t t = 0; t < model->tensor_count && t < expected->tensor_count; t++) {
        const struct qb_gguf_tensor *ours = &model->tensors[t], *theirs = &expected->tensors[t];
        assert_string_equal(ours->name, theirs->name);
        assert_memory_equal(ours->tensor.extents, theirs->tensor.extents,
                            sizeof ours->tensor.extents);
        assert_int_equal(theirs->tensor.type->id, QB_F32);
        const float *a = decode_tensor(model, ours), *b = decode_tensor(expected, theirs);
        for (size_t i = 0; i < ours->tensor.elements; i++)
            if (qb_float_bits(a[i]) != qb_float_bits(b[i]) && !(isnan(a[i]) && isnan(b[i])))
                fail_msg("%s[%zu] is %a, not %a", ours->name, i, a[i], b[i]);
    }
}

/* Both as read, and as written again. */
static void assert_decodes_to(const char *path, const struct qb_gguf *expected)
{
    const struct qb_gguf *model = open_gguf(path);
    assert_same_tensors(model, expected);
    struct qb_error error;
    if (!qb_dequantize(model, scratch_path("f32.gguf"), &error))
        fail_msg("%s", error.message);
    assert_same_tensors(expected, open_gguf(scratch_path("f32.gguf")));
}

static void assert_matches(const char *message, const char *pattern)
{
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB), 0);
    int result = regexec(&regex, message, 0, NULL, 0);
    regfree(&regex);
    if (result != 0)
        fail_msg("'%s' does not match '%s'", message, pattern);
}

/* Any shard stands for its set. */
static void check_later_shard(const char *path)
{
    if (strstr(path, "refused/"))
        assert_matches(gguf_refusal(path), "00002-of-00003|alignment");
    else
        assert_decodes_to(path, open_gguf(data_path("ordinary/plain.expected.gguf")));
}

static void check_row(void **state)
{
    const struct row *row = *state;
    const char *path = data_path(row->file);
    if (strncmp(row->expect, "same-as:", 8) == 0)
        assert_decodes_to(path, open_gguf(data_path(row->expect + 8)));
    else if (strncmp(row->expect, "refuse:", 7) == 0)
        assert_matches(gguf_refusal(path), row->expect + 7);
    else if (strcmp(row->expect, "no-tensors") == 0)
        assert_decodes_to(path, &(struct qb_gguf){0});
    else if (strstr(path, "-of-"))
        check_later_shard(path);
    else
        assert_true(open_gguf(path)->tensor_count > 0);
}

int main(void)
{
    enum { MAX_ROWS = 256 };
    static struct row rows[MAX_ROWS];
    static struct CMUnitTest tests[MAX_ROWS];
    size_t count = 0;
    char *rest = keep_until_exit(strdup(read_file(data_path("MANIFEST.tsv"), NULL)), free);
    strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\n")) && *line; count++) {
        assert_true(count < MAX_ROWS);
        rows[count].file = strsep(&line, "\t");
        rows[count].expect = strsep(&line, "\t");
        tests[count] =
            (struct CMUnitTest){rows[count].file, check_row, .initial_state = &rows[count]};
    }
    return count == 0 || _cmocka_run_group_tests("manifest", tests, count, NULL, NULL);
}
