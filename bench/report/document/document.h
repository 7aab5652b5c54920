/* A page of text, tables and pictures, built once and written as HTML, Markdown or plain text.
 *
 * Whatever a text holds, it stays text: control characters and bytes that are not UTF-8 are
 * escaped as it is added, and each writer escapes its own markup. */
#ifndef QB_BENCH_REPORT_DOCUMENT_DOCUMENT_H
#define QB_BENCH_REPORT_DOCUMENT_DOCUMENT_H

#include <glib.h>
#include <stdio.h>

#include "kernels/error.h"

enum qb_block_kind {
    QB_TITLE,
    QB_HEADING,
    QB_SUBHEADING,
    /* These two hold the blocks up to their QB_END, and do not nest. */
    QB_QUESTION, /* a few words, beside which the answer stands; as plain text that is wrapped */
    QB_FOLD,     /* a heading, behind which HTML hides the details */
    QB_PARAGRAPH,
    QB_ANSWER, /* a paragraph that stands out */
    QB_NOTE,   /* one that stands back, such as the meaning of a term */
    QB_WARNING,
    QB_FAILURE,
    QB_COMMAND, /* one line, to be pasted as it is */
    QB_TABLE,
    QB_FOLDED_TABLE, /* only in HTML, behind its caption */
    QB_PICTURE,      /* only in HTML */
    QB_END,
};

enum qb_alignment { QB_LEFT, QB_RIGHT };

struct qb_block {
    struct qb_block *next;
    enum qb_block_kind kind;
    const char *text;       /* a table's or a picture's caption */
    GPtrArray *cells;       /* a table's headings, then its rows, one cell after another */
    GByteArray *alignments; /* of its columns */
    GByteArray *marks;      /* of its rows, up to the last that has one */
    char *svg, *narrow_svg; /* which the document frees */
};

/* Starts zeroed. */
struct qb_document {
    struct qb_block *first, *last;
};

struct qb_block *qb_add_block(struct qb_document *document, enum qb_block_kind kind,
                              const char *format, ...) QB_PRINTF(3, 4);
/* Adds a question or a fold that takes over `inner`; or nothing, if that holds only subheadings and
 * notes. */
void qb_add_enclosed(struct qb_document *document, enum qb_block_kind kind, const char *heading,
                     struct qb_document *inner);
/* Moves all of `from` to the document's end. */
void qb_take_document(struct qb_document *document, struct qb_document *from);
void qb_document_free(struct qb_document *document);

/* Headings between bars, with '>' before those of numbers: "Policy|>Peak heap". */
void qb_add_columns(struct qb_block *table, const char *headings);
void qb_add_column(struct qb_block *table, enum qb_alignment alignment, const char *heading);
/* Cells fill each row from the left. Bars in the format part them, but none in an argument does:
 * "%s|%.1f". A table without rows is not written. */
void qb_add_cells(struct qb_block *table, const char *format, ...) QB_PRINTF(2, 3);
/* HTML sets the last whole row off as flawed. One of its cells should say why. */
void qb_mark_row(struct qb_block *table);

void qb_write_html(FILE *stream, const struct qb_document *document);
void qb_write_markdown(FILE *stream, const struct qb_document *document);
void qb_write_plain(FILE *stream, const struct qb_document *document);
/* Writes it as plain text, and frees it. */
void qb_print_document(FILE *stream, struct qb_document *document);

/* ---- For the writers ---- */

static inline size_t qb_column_count(const struct qb_block *table)
{
    return table->alignments->len;
}

/* With the headings, which are row 0. */
static inline size_t qb_row_count(const struct qb_block *table)
{
    return qb_column_count(table) ? table->cells->len / qb_column_count(table) : 0;
}

/* Whether it is a table without rows. */
static inline bool qb_is_empty(const struct qb_block *block)
{
    return (block->kind == QB_TABLE || block->kind == QB_FOLDED_TABLE) && qb_row_count(block) < 2;
}

static inline const char *qb_cell_text(const struct qb_block *table, size_t row, size_t column)
{
    return table->cells->pdata[row * qb_column_count(table) + column];
}

static inline bool qb_is_right_aligned(const struct qb_block *table, size_t column)
{
    return table->alignments->data[column] == QB_RIGHT;
}

#endif
