/* The one way in which a command gets a file to write. An output never replaces an input, another
 * output, or a file that quantbench did not write for the same purpose. An empty file, a pipe and a
 * device hold nothing to lose. These functions exit on bad input. */
#ifndef QB_BENCH_BASE_OUTPUTS_H
#define QB_BENCH_BASE_OUTPUTS_H

#include <glib.h>

#include "loaders/output.h"

/* outputs.c has how each is recognized. */
enum output_kind {
    OUTPUT_RESULTS,
    OUTPUT_LOG,
    OUTPUT_SUMMARY,
    OUTPUT_PAGE,
    OUTPUT_PLOT,
    OUTPUT_SYNTHETIC_MODEL,
    OUTPUT_DEQUANTIZED_MODEL,
    OUTPUT_CONVERTED_MODEL,
    OUTPUT_IMATRIX,
    OUTPUT_EXPORT,
    OUTPUT_LOGITS,
    OUTPUT_TOKENS,
};

/* Whether `path` is a file that quantbench wrote as this kind of output. */
bool output_is_ours(const char *path, enum output_kind kind);

/* Call both as early as the path is known, in any order. `flag` is for the message; it and `path`
 * may be NULL. Claiming writes nothing, and checks that writing will be possible. */
void input_claim(const char *path);
void output_claim(const char *flag, const char *path, enum output_kind kind);

/* Claims a file if need be, and starts it. It appears whole at the commit, or not at all. */
void output_open(struct qb_output *output, const char *path, enum output_kind kind);
void output_commit(struct qb_output *output, enum output_kind kind);
/* In place of those two, after a library has written the file that was claimed. */
void output_adopt(const char *path, enum output_kind kind);

/* A report's files, which replace the folder's earlier ones only when all are ready. Our plots that
 * are not among them are then removed. The set owns the streams, and the commit frees it. */
struct output_set *output_set_new(const char *folder);
FILE *output_set_add(struct output_set *set, const char *name, enum output_kind kind);
void output_set_commit(struct output_set *set);

/* The interned paths of our plots in a folder. */
GPtrArray *output_plots_in(const char *folder);

/* Creates a folder and its parents, and checks that it can be written to. */
void output_make_folder(const char *folder);

#endif
