#include "bench/model/text/corpus.h"

#include <glib.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/embed.h"
#include "bench/base/fail.h"
#include "bench/base/text_file.h"

QB_EMBED(corpus_default_text, "bench/model/text/corpus/text.txt");
QB_EMBED(corpus_more_text, "bench/model/text/corpus/more.txt");
QB_EMBED(corpus_default_ranking, "bench/model/text/corpus/ranking.jsonl");
extern const char corpus_default_text[], corpus_more_text[], corpus_default_ranking[];

enum { TOP_DOCUMENTS = 5 };

static bool is_blank(const char *text)
{
    return !text[strspn(text, " \t\r\n")];
}

/* Turns CRLF and CR into LF, in place. Returns the new size. */
static size_t unify_line_ends(char *text, size_t size)
{
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (text[i] != '\r')
            text[kept++] = text[i];
        else if (text[i + 1] != '\n')
            text[kept++] = '\n';
    text[kept] = '\0';
    return kept;
}

static char *read_text(const char *flag, const char *path)
{
    struct qb_error error;
    size_t size;
    char *text = text_read_file(path, CORPUS_MAX_FILE_BYTES, &size, &error);
    if (!text)
        die("%s %s: %s", flag, path, error.message);
    size = unify_line_ends(text, size);
    const char *bad;
    if (!g_utf8_validate_len(text, size, &bad)) {
        size_t line = 1;
        for (const char *at = text; at < bad; at++)
            line += *at == '\n';
        if (!*bad)
            die("%s %s: line %zu: it has a NUL byte; give text, saved as UTF-8", flag, path, line);
        die("%s %s: line %zu: the byte 0x%02X is invalid UTF-8; save the file as UTF-8", flag, path,
            line, (unsigned char)*bad);
    }
    if (is_blank(text))
        die("%s %s: it is empty", flag, path);
    return text;
}

char *corpus_text(const char *path)
{
    return path ? read_text("--text", path) : g_strdup(corpus_default_text);
}

char *corpus_long_text(void)
{
    return g_strjoin("\n", corpus_default_text, corpus_more_text, NULL);
}

static bool check_documents(const json_t *documents, struct qb_error *error)
{
    const size_t count = json_array_size(documents);
    if (!json_is_array(documents))
        return qb_fail(error, "it has no \"documents\" that is an array of strings");
    if (count < 2)
        return qb_fail(error, "it has fewer than two documents, so there is nothing to rank");
    if (count > RANKING_MAX_DOCUMENTS)
        return qb_fail(error, "it has %zu documents, and the limit is %d", count,
                       RANKING_MAX_DOCUMENTS);
    for (size_t i = 0; i < count; i++) {
        const char *document = json_string_value(json_array_get(documents, i));
        if (!document || is_blank(document))
            return qb_fail(error, "document %zu is %s", i + 1, document ? "empty" : "not a string");
    }
    return true;
}

static bool add_query(struct ranking_set *set, const json_t *object, struct qb_error *error)
{
    const char *query = json_string_value(json_object_get(object, "query"));
    const json_t *documents = json_object_get(object, "documents");
    if (!json_is_object(object))
        return qb_fail(error, "it is not an object with \"query\" and \"documents\"; give one such "
                              "object on each line");
    if (!query)
        return qb_fail(error, "it has no \"query\" that is a string");
    if (is_blank(query))
        return qb_fail(error, "the query is empty");
    if (!check_documents(documents, error))
        return false;
    const size_t total = set->text_count + 1 + json_array_size(documents);
    if (total > RANKING_MAX_TEXTS)
        return qb_fail(error, "it passes the limit of %d queries and documents in all",
                       RANKING_MAX_TEXTS);

    set->texts = reallocate(set->texts, total, sizeof *set->texts);
    set->texts[set->text_count++] = g_strdup(query);
    for (size_t i = 0; set->text_count < total; i++)
        set->texts[set->text_count++] = g_strdup(json_string_value(json_array_get(documents, i)));
    set->starts = reallocate(set->starts, ++set->query_count + 1, sizeof *set->starts);
    set->starts[set->query_count] = total;
    return true;
}

static bool add_line(struct ranking_set *set, const char *line, struct qb_error *error)
{
    /* As reals, so that a long id under another key cannot overflow. */
    const size_t flags = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL;
    json_error_t cause;
    json_t *object = json_loads(line, flags, &cause);
    if (!object && json_error_code(&cause) == json_error_null_character)
        return qb_fail(error, "a string has a NUL character, \\u0000");
    if (!object)
        return qb_fail(error,
                       "it is not JSON: %s, at column %d; give one whole object on each line",
                       cause.text, cause.column);
    const bool added = add_query(set, object, error);
    json_decref(object);
    return added;
}

struct ranking_set corpus_ranking(const char *path)
{
    char *text = path ? read_text("--ranking", path) : g_strdup(corpus_default_ranking);
    struct ranking_set set = {.starts = allocate(1, sizeof(size_t))};
    struct qb_error error;
    size_t number = 1;
    for (char *rest = text; rest; number++) {
        const char *line = strsep(&rest, "\n");
        if (!is_blank(line) && !add_line(&set, line, &error))
            die("--ranking %s: line %zu: %s", path ? path : "(built in)", number, error.message);
    }
    free(text);
    return set;
}

char *corpus_passages(void)
{
    struct ranking_set set = corpus_ranking(NULL);
    GString *lines = g_string_new(NULL);
    for (size_t q = 0; q < set.query_count; q++)
        for (size_t i = set.starts[q] + 1; i < set.starts[q + 1]; i++)
            g_string_append_printf(lines, "%s\n", set.texts[i]);
    ranking_set_free(&set);
    return g_string_free(lines, false);
}

void ranking_set_free(struct ranking_set *set)
{
    for (size_t i = 0; i < set->text_count; i++)
        free(set->texts[i]);
    free(set->texts);
    free(set->starts);
    *set = (struct ranking_set){0};
}

static int order_of(float first, float second)
{
    return (first > second) - (first < second);
}

static double kendall_tau_b(const float *scores, const float *reference, size_t count)
{
    double net_concordant = 0, untied = 0, untied_in_reference = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++) {
            const int order = order_of(scores[i], scores[j]);
            const int expected = order_of(reference[i], reference[j]);
            net_concordant += order * expected;
            untied += order != 0;
            untied_in_reference += expected != 0;
        }
    if (untied_in_reference == 0)
        return NAN;
    return untied == 0 ? 0 : net_concordant / sqrt(untied * untied_in_reference);
}

static bool top_keeps_its_order(const float *scores, const float *reference, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t better = 0;
        bool overtaken = false;
        for (size_t j = 0; j < count; j++) {
            better += reference[j] > reference[i];
            overtaken |= reference[i] > reference[j] && !(scores[i] > scores[j]);
        }
        if (better < TOP_DOCUMENTS && overtaken)
            return false;
    }
    return true;
}

static struct ranking_agreement query_agreement(const float *scores, const float *reference,
                                                size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (isnan(scores[i]) || isnan(reference[i]))
            return (struct ranking_agreement){.kendall_tau = -1, .top5_agreement = 0};
    const double tau = kendall_tau_b(scores, reference, count);
    if (isnan(tau))
        return (struct ranking_agreement){.tied_queries = 1};
    return (struct ranking_agreement){tau, top_keeps_its_order(scores, reference, count), 0};
}

struct ranking_agreement ranking_agreement_of(const struct ranking_set *set, const float *scores,
                                              const float *reference)
{
    struct ranking_agreement sum = {0};
    for (size_t i = 0; i < set->query_count; i++) {
        const size_t first = set->starts[i] + 1;
        const struct ranking_agreement one =
            query_agreement(scores + first, reference + first, set->starts[i + 1] - first);
        sum.kendall_tau += one.kendall_tau;
        sum.top5_agreement += one.top5_agreement;
        sum.tied_queries += one.tied_queries;
    }
    const double queries = (double)(set->query_count - sum.tied_queries);
    return (struct ranking_agreement){sum.kendall_tau / queries, sum.top5_agreement / queries,
                                      sum.tied_queries};
}
