#include "bench/report/document/document.h"

#include <string.h>

#include "bench/base/text.h"

struct qb_block *qb_add_block(struct qb_document *document, enum qb_block_kind kind,
                              const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct qb_block *block = g_new(struct qb_block, 1);
    *block = (struct qb_block){.kind = kind,
                               .text = text_escaped(text),
                               .cells = g_ptr_array_new(),
                               .alignments = g_byte_array_new(),
                               .marks = g_byte_array_new()};
    qb_take_document(document, &(struct qb_document){block, block});
    return block;
}

void qb_document_free(struct qb_document *document)
{
    for (struct qb_block *block = document->first, *next; block; block = next) {
        next = block->next;
        g_ptr_array_unref(block->cells);
        g_byte_array_unref(block->alignments);
        g_byte_array_unref(block->marks);
        g_free(block->svg);
        g_free(block->narrow_svg);
        g_free(block);
    }
    *document = (struct qb_document){0};
}

void qb_take_document(struct qb_document *document, struct qb_document *from)
{
    *(document->last ? &document->last->next : &document->first) = from->first;
    document->last = from->last ? from->last : document->last;
    *from = (struct qb_document){0};
}

void qb_add_enclosed(struct qb_document *document, enum qb_block_kind kind, const char *heading,
                     struct qb_document *inner)
{
    const struct qb_block *block = inner->first;
    while (block && (qb_is_empty(block) || block->kind == QB_SUBHEADING || block->kind == QB_NOTE))
        block = block->next;
    if (block) {
        qb_add_block(document, kind, "%s", heading);
        qb_take_document(document, inner);
        qb_add_block(document, QB_END, "%s", "");
    }
    qb_document_free(inner);
}

void qb_add_column(struct qb_block *table, enum qb_alignment alignment, const char *heading)
{
    g_byte_array_append(table->alignments, &(guint8){(guint8)alignment}, 1);
    qb_add_cells(table, "%s", heading);
}

void qb_add_columns(struct qb_block *table, const char *headings)
{
    g_auto(GStrv) parts = g_strsplit(headings, "|", -1);
    for (char **part = parts; *part; part++)
        qb_add_column(table, **part == '>' ? QB_RIGHT : QB_LEFT, *part + (**part == '>'));
}

/* A cell is what the format gives up to its bar, less what it gave up to the bar before. */
void qb_add_cells(struct qb_block *table, const char *format, ...)
{
    for (size_t end = 0, start = 0; end <= strlen(format); end++) {
        end += strcspn(format + end, "|");
        g_autofree char *so_far = g_strndup(format, end);
        va_list arguments;
        va_start(arguments, format);
        g_autofree char *text = g_strdup_vprintf(so_far, arguments);
        va_end(arguments);
        g_ptr_array_add(table->cells, (void *)text_escaped(text + start));
        start = strlen(text) + 1;
    }
}

void qb_mark_row(struct qb_block *table)
{
    while (table->marks->len < qb_row_count(table))
        g_byte_array_append(table->marks, &(guint8){false}, 1);
    table->marks->data[table->marks->len - 1] = true;
}
