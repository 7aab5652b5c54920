/* The files of --text and --ranking, their defaults, and the agreement of two rankings. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/base/text.h"
#include "bench/model/text/corpus.h"
#include "tests/support/support.h"

#define GOOD_LINE "{\"query\": \"q\", \"documents\": [\"a\", \"b\"]}"
#define FILE_OF(literal) scratch_file("input", literal, sizeof(literal) - 1)

/* A bad file ends the process, so this program reads files in a second copy of itself. */
static struct execution read_as(const char *flag, const char *path)
{
    return RUN(build_path("tests/corpus_test"), flag, path);
}

/* What that copy does: it prints the text, or each query and its documents on a line. */
static int print_file(const char *flag, const char *path)
{
    if (strcmp(flag, "--text") == 0) {
        fputs(keep_until_exit(corpus_text(path), free), stdout);
        return 0;
    }
    struct ranking_set set = corpus_ranking(path);
    for (size_t query = 0; query < set.query_count; query++)
        for (size_t i = set.starts[query]; i < set.starts[query + 1]; i++)
            printf("%s%c", set.texts[i], i + 1 < set.starts[query + 1] ? '|' : '\n');
    ranking_set_free(&set);
    return 0;
}

static void the_defaults_are_the_files_of_the_checkout(void **unused)
{
    (void)unused;
    assert_string_equal(keep_until_exit(corpus_text(NULL), free),
                        read_as("--text", "bench/model/text/corpus/text.txt").out);
    struct ranking_set set = corpus_ranking(NULL);
    assert_int_equal(set.query_count, 20);
    assert_int_equal(set.text_count, 20 * 9);
    for (size_t i = 0; i <= set.query_count; i++)
        assert_int_equal(set.starts[i], 9 * i);
    const char *file = read_file("bench/model/text/corpus/ranking.jsonl", NULL);
    for (size_t i = 0; i < set.text_count; i++)
        assert_contains(file, set.texts[i]);
    ranking_set_free(&set);
}

static void a_text_is_the_same_however_it_was_saved(void **unused)
{
    (void)unused;
    const char *expected = "é\n\nz";
    assert_string_equal(read_as("--text", FILE_OF("é\n\nz")).out, expected);
    assert_string_equal(read_as("--text", FILE_OF("\uFEFFé\r\n\r\nz")).out, expected);
    assert_string_equal(read_as("--text", FILE_OF("é\r\rz")).out, expected);
    assert_string_equal(read_as("--text", FILE_OF("\xFF\xFE\xE9\0\r\0\n\0\n\0z\0")).out, expected);
}

static void a_ranking_may_have_blank_lines_and_other_keys(void **unused)
{
    (void)unused;
    const char *path = FILE_OF("\uFEFF\r\n" GOOD_LINE "\r\n \t\r\n"
                               "{\"id\": 123456789012345678901234567890, \"documents\": "
                               "[\"\\u00e9\", \"d\", \"d\"], \"query\": \"r\"}");
    assert_string_equal(read_as("--ranking", path).out, "q|a|b\nr|é|d|d\n");
}

static void what_is_not_text_is_refused(void **unused)
{
    (void)unused;
    static const char *const flags[] = {"--text", "--ranking"};
    for (size_t i = 0; i < QB_COUNT(flags); i++) {
        const char *flag = flags[i], *missing = scratch_path("missing");
        assert_refused(read_as(flag, missing), format_text("%s %s: No such file", flag, missing));
        assert_refused(read_as(flag, "tests"), "Is a directory");
        assert_refused(read_as(flag, FILE_OF("")), "it is empty");
        assert_refused(read_as(flag, FILE_OF("\uFEFF \r\n\n")), "it is empty");
        assert_refused(read_as(flag, FILE_OF("\r\n\r\ncaf\xE9\n")),
                       "line 3: the byte 0xE9 is invalid UTF-8");
        assert_refused(read_as(flag, FILE_OF(GOOD_LINE "\n\0")), "line 2: it has a NUL byte");
        const char *large = FILE_OF("");
        assert_int_equal(truncate(large, CORPUS_MAX_FILE_BYTES + 1), 0);
        assert_refused(read_as(flag, large), "the limit of 16 MiB");
    }
}

static void a_bad_line_is_named_with_its_cause(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"{", "it is not JSON"},
        {GOOD_LINE GOOD_LINE, "it is not JSON"},
        {"{\"query\": \"q\", \"query\": \"r\"}", "it is not JSON: duplicate"},
        {"[" GOOD_LINE "]", "it is not an object"},
        {"{\"documents\": [\"a\", \"b\"]}", "it has no \"query\""},
        {"{\"query\": 1, \"documents\": [\"a\", \"b\"]}", "it has no \"query\""},
        {"{\"query\": \" \", \"documents\": [\"a\", \"b\"]}", "the query is empty"},
        {"{\"query\": \"q\", \"documents\": \"a\"}", "it has no \"documents\""},
        {"{\"query\": \"q\", \"documents\": [\"a\"]}", "it has fewer than two documents"},
        {"{\"query\": \"q\", \"documents\": [\"a\", null]}", "document 2 is not a string"},
        {"{\"query\": \"q\", \"documents\": [\"\", \"b\"]}", "document 1 is empty"},
        {"{\"query\": \"q\\u0000\", \"documents\": [\"a\", \"b\"]}", "a string has a NUL"},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        const char *path = scratch_text("input", format_text(GOOD_LINE "\n\n%s\n", cases[i][0]));
        assert_refused(read_as("--ranking", path), format_text("line 3: %s", cases[i][1]));
    }
}

static struct execution read_ranking_of_size(size_t queries, size_t documents)
{
    g_autoptr(GString) line = g_string_new("\"d\"");
    g_autoptr(GString) text = g_string_new("");
    for (size_t i = 1; i < documents; i++)
        g_string_append(line, ",\"d\"");
    for (size_t i = 0; i < queries; i++)
        g_string_append_printf(text, "{\"query\": \"q\", \"documents\": [%s]}\n", line->str);
    return read_as("--ranking", scratch_text("input", text->str));
}

static void a_ranking_may_reach_its_limits_but_not_pass_them(void **unused)
{
    (void)unused;
    assert_status(read_ranking_of_size(1, RANKING_MAX_DOCUMENTS), 0);
    assert_refused(read_ranking_of_size(1, RANKING_MAX_DOCUMENTS + 1), "the limit is 1000");
    assert_status(read_ranking_of_size(RANKING_MAX_TEXTS / 100, 99), 0);
    assert_refused(read_ranking_of_size(RANKING_MAX_TEXTS / 100 + 1, 99),
                   "line 201: it passes the limit of 20000");
}

static void the_agreement_of_one_query(void **unused)
{
    (void)unused;
    /* The first score of each is the query's. Seven documents make 21 pairs. */
    const struct {
        size_t documents;
        float scores[8], reference[8];
        double tau, top5;
    } cases[] = {
        {3, {NAN, -1, -5, 9}, {0, 2, 1, 3}, 1, 1},
        {3, {0, 1, 2, 3}, {0, 3, 2, 1}, -1, 0},
        {7, {0, 7, 6, 5, 4, 3, 1, 2}, {0, 7, 6, 5, 4, 3, 2, 1}, 19.0 / 21, 1},
        {7, {0, 7, 6, 5, 4, 2, 3, 1}, {0, 7, 6, 5, 4, 3, 2, 1}, 19.0 / 21, 0},
        {7, {0, 6, 7, 5, 4, 3, 2, 1}, {0, 7, 6, 5, 4, 3, 2, 1}, 19.0 / 21, 0},
        {3, {0, 2, 2, 1}, {0, 3, 2, 1}, 2 / sqrt(6), 0},
        {3, {0, 2, 3, 1}, {0, 2, 2, 1}, 2 / sqrt(6), 1},
        {3, {0, 1, 1, 1}, {0, 3, 2, 1}, 0, 0},
        {3, {0, 3, 2, NAN}, {0, 3, 2, 1}, -1, 0},
        {2, {0, 2, 1}, {0, NAN, NAN}, -1, 0},
    };
    for (size_t i = 0; i < QB_COUNT(cases); i++) {
        size_t starts[] = {0, cases[i].documents + 1};
        const struct ranking_set set = {1, starts[1], NULL, starts};
        const struct ranking_agreement found =
            ranking_agreement_of(&set, cases[i].scores, cases[i].reference);
        if (!(fabs(found.kendall_tau - cases[i].tau) < 1e-12) ||
            found.top5_agreement != cases[i].top5)
            fail_msg("case %zu: tau %g, top five %g", i, found.kendall_tau, found.top5_agreement);
    }
}

static void every_query_has_the_same_weight(void **unused)
{
    (void)unused;
    size_t starts[] = {0, 3, 8};
    const struct ranking_set set = {2, 8, NULL, starts};
    const float scores[] = {0, 1, 2, 9, 1, 2, 3, 4}, reference[] = {9, 2, 1, 0, 1, 2, 3, 4};
    const struct ranking_agreement found = ranking_agreement_of(&set, scores, reference);
    assert_true(found.kendall_tau == 0 && found.top5_agreement == 0.5);
}

static void a_query_without_an_order_counts_for_nothing(void **unused)
{
    (void)unused;
    size_t starts[] = {0, 3, 6};
    const float scores[] = {0, 5, 5, 0, 1, 2}, reference[] = {0, 4, 4, 0, 2, 1};
    struct ranking_agreement found =
        ranking_agreement_of(&(struct ranking_set){2, 6, NULL, starts}, scores, reference);
    assert_true(found.kendall_tau == -1 && found.top5_agreement == 0 && found.tied_queries == 1);
    found = ranking_agreement_of(&(struct ranking_set){1, 3, NULL, starts}, scores, reference);
    assert_true(isnan(found.kendall_tau) && isnan(found.top5_agreement));
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return print_file(argv[1], argv[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_the_files_of_the_checkout),
        cmocka_unit_test(a_text_is_the_same_however_it_was_saved),
        cmocka_unit_test(a_ranking_may_have_blank_lines_and_other_keys),
        cmocka_unit_test(what_is_not_text_is_refused),
        cmocka_unit_test(a_bad_line_is_named_with_its_cause),
        cmocka_unit_test(a_ranking_may_reach_its_limits_but_not_pass_them),
        cmocka_unit_test(the_agreement_of_one_query),
        cmocka_unit_test(a_query_without_an_order_counts_for_nothing),
        cmocka_unit_test(every_query_has_the_same_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
