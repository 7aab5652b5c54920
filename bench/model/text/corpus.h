/* The words that quality is measured on: a text, and queries with documents to rank. */
#ifndef QB_BENCH_MODEL_CORPUS_H
#define QB_BENCH_MODEL_CORPUS_H

#include <stddef.h>

enum {
    CORPUS_MAX_FILE_BYTES = 16 << 20,
    RANKING_MAX_DOCUMENTS = 1000, /* of one query */
    RANKING_MAX_TEXTS = 20000,    /* queries and documents together */
};

/* There is at least one query, and each has at least two documents. No text is blank. */
struct ranking_set {
    size_t query_count, text_count;
    char **texts;   /* each query, followed by its documents */
    size_t *starts; /* query_count + 1 indices into texts */
};

/* The file of --text, or the built-in text if `path` is NULL. It is UTF-8, not blank, and to be
 * freed. Line ends become "\n", so that the tokens do not depend on where the file was saved.
 * Exits on a bad file. */
char *corpus_text(const char *path);

/* The built-in text, and more for a deep context. To free. */
char *corpus_long_text(void);

/* The documents of the built-in ranking, one on each line. To free. */
char *corpus_passages(void);

/* The file of --ranking, or the built-in set if `path` is NULL. Each line that is not blank is
 * {"query": "...", "documents": ["...", ...]}; other keys are ignored. Exits on a bad file. */
struct ranking_set corpus_ranking(const char *path);
void ranking_set_free(struct ranking_set *set);

/* Means over the queries, or NaN if none counts. */
struct ranking_agreement {
    /* Kendall's tau-b. A query whose documents tie, though not in the reference, has 0. */
    double kendall_tau;
    /* The share of queries whose top five documents (or all, if fewer) keep their order: each
     * still scores strictly above every document that it beats in the reference. */
    double top5_agreement;
    /* Those whose documents all tie in the reference have no order to keep, and do not count. */
    size_t tied_queries;
};

/* Both arrays have a score for each of the set's texts, higher for a better document; those of the
 * queries are ignored. A query with a NaN among its documents counts as wholly reversed. */
struct ranking_agreement ranking_agreement_of(const struct ranking_set *set, const float *scores,
                                              const float *reference);

#endif
