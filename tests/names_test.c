/* A model's, a tensor's and a folder's name stay plain text in every output. */
#include <string.h>

#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

#define NAME "=1+\"q\",'s'|`>ran`$(>ran)<script>[a](b)%n\033[2J\xff"

static const char *model, *folder;

/* Nothing that a terminal would obey. */
static const char *on_terminal(struct execution run)
{
    assert_status(run, 0);
    assert_lacks(run.out, "\033");
    assert_lacks(run.err, "\033");
    return run.out;
}

static int measure(void **unused)
{
    (void)unused;
    struct gguf_bytes file = {0};
    put_header(&file, 1, 1);
    put_key(&file, "general.name", QB_GGUF_STRING);
    put_string(&file, NAME, strlen(NAME));
    put_string(&file, NAME, strlen(NAME));
    put_shape(&file, QB_Q8_0, 256, 16, 0);
    put_padding(&file, 32);
    const struct qb_type *type = qb_type_by_id(QB_Q8_0);
    for (size_t i = 0; i < 16 * 256 / 32; i++, file.size += type->block_bytes)
        qb_fill_block(type, (uint8_t)(7 * i + 1), file.data + file.size);
    model = save_gguf(&file, NAME ".gguf", 0);
    folder = scratch_path(NAME);
    assert_contains(on_terminal(RUN("quantbench", "bench", "--quick", "--threads=1",
                                    "--backends=native", "--model", model, "-o", folder)),
                    "<script>");
    return 0;
}

static const char *written(const char *name)
{
    return read_file(format_text("%s/%s", folder, name), NULL);
}

static void in_json(void **unused)
{
    (void)unused;
    static const char *const files[] = {"gemm.json", "load.json", "model.json"};
    for (size_t i = 0; i < QB_COUNT(files); i++)
        assert_contains(text_at(json_object_get(parse_json(written(files[i])), "context"), "model"),
                        "<script>[a](b)%n\033[2J\uFFFD.gguf");
    assert_contains(text_at(find_row(parse_json(written("gemm.json")), "Q8_0"), "tensor"),
                    "=1+\"q\",'s'|`>ran`");
    const char *listing = on_terminal(RUN("quantbench", "inspect", model, "--json"));
    assert_non_null(parse_json(listing));
    assert_contains(listing, "=1+\\\"q\\\"");
}

static void in_csv(void **unused)
{
    (void)unused;
    const char *gemm = on_terminal(RUN("quantbench-gemm", "--model", model, "--types=q4_0",
                                       "--tokens=2", "--threads=1", "--backends=native",
                                       "--benchmark_dry_run", "--benchmark_format=csv"));
    assert_contains(gemm, ",\"'=1+\"\"q\"\",'s'|");
    assert_lacks(gemm, "\xff");
}

static void in_html_and_svg(void **unused)
{
    (void)unused;
    const char *page = written("report.html");
    assert_contains(
        page,
        "=1+&quot;q&quot;,&apos;s&apos;|`&gt;ran`$(&gt;ran)&lt;script&gt;[a](b)%n\\x1B[2J\uFFFD");
    assert_lacks(page, "<script");
    assert_lacks(page, "\xff");
    for (const char *const *name = (const char *const[]){"int8-vs-f16.svg", "heap-ratio.svg", NULL};
         *name; name++) {
        assert_contains(written(*name), "`>ran`$(>ran)&lt;script>");
        assert_lacks(written(*name), "\033");
    }
    assert_false(file_exists("ran"));
}

static void assert_plain_markdown(const char *text)
{
    assert_contains(text, "=1+\"q\",'s'\\|\\`\\>ran\\`\\$(\\>ran)&lt;script\\>\\[a\\](b)%n");
    assert_lacks(text, "<");
    assert_lacks(text, "\n=");
    assert_lacks(text, "\xff");
}

static void in_markdown(void **unused)
{
    (void)unused;
    assert_plain_markdown(written("summary.md"));
    assert_plain_markdown(on_terminal(RUN("quantbench", "compare", folder, folder, "--markdown")));
}

static void as_the_name_of_a_run(void **unused)
{
    (void)unused;
    assert_contains(on_terminal(RUN("PATH=/nonexistent", "quantbench", "report", folder, folder,
                                    "-o", scratch_path("both"))),
                    "1: =1+\"q\"");
    const char *page = read_file(scratch_path("both/report.html"), NULL);
    assert_contains(page, "<h3>2: =1+&quot;q&quot;");
    assert_lacks(page, "<script");
    assert_lacks(page, "\xff");
    assert_plain_markdown(read_file(scratch_path("both/summary.md"), NULL));
}

static void on_the_terminal(void **unused)
{
    (void)unused;
    assert_contains(on_terminal(RUN("quantbench", "inspect", model)), "<script>");
    on_terminal(RUN("quantbench", "dequantize", model, format_text("%s/f32.gguf", folder)));
    assert_non_null(qb_gguf_find(open_gguf(format_text("%s/f32.gguf", folder)), NAME));
    struct execution missing = RUN("quantbench", "report", scratch_path(NAME ".json"));
    assert_refused(missing, "<script>");
    assert_lacks(missing.err, "\033");
}

static void no_output_names_a_folder(void **unused)
{
    (void)unused;
    static const char *const files[] = {"gemm.json", "load.json", "model.json", "summary.md",
                                        "report.html"};
    for (size_t i = 0; i < QB_COUNT(files); i++)
        assert_lacks(written(files[i]), build_path(""));
}

static void wide_characters_keep_a_table_aligned(void **unused)
{
    (void)unused;
    struct gguf_bytes file = {0};
    put_header(&file, 2, 0);
    put_tensor(&file, "模型の重み", QB_F32, 8, 0);
    put_tensor(&file, "tenletters", QB_F32, 8, 32);
    put_padding(&file, 32);
    const char *table =
        on_terminal(RUN("quantbench", "inspect", save_gguf(&file, "wide.gguf", 64)));
    const char *rest = strstr(table, "tenletters") + strlen("tenletters");
    assert_contains(table, format_text("模型の重み%.*s", (int)strcspn(rest, "\n"), rest));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_json),
        cmocka_unit_test(in_csv),
        cmocka_unit_test(in_html_and_svg),
        cmocka_unit_test(in_markdown),
        cmocka_unit_test(as_the_name_of_a_run),
        cmocka_unit_test(on_the_terminal),
        cmocka_unit_test(no_output_names_a_folder),
        cmocka_unit_test(wide_characters_keep_a_table_aligned),
    };
    return cmocka_run_group_tests(tests, measure, NULL);
}
