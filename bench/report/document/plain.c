/* A document for a terminal or a log. */
#include "bench/report/document/document.h"

#include <string.h>

#include "bench/base/shareable.h"
#include "bench/base/text.h"

enum { SCREEN_WIDTH = 100, ANSWER_INDENT = 18 };

static void write_table(FILE *stream, const struct qb_block *table)
{
    const size_t columns = qb_column_count(table);
    g_autofree size_t *widths = g_new0(size_t, columns);
    for (size_t row = 0; row < qb_row_count(table); row++)
        for (size_t column = 0; column < columns; column++)
            widths[column] = MAX(widths[column], text_width(qb_cell_text(table, row, column)));
    for (size_t row = 0; row < qb_row_count(table); row++) {
        size_t owed = 0; /* spaces, written only if some text follows */
        for (size_t column = 0; column < columns; column++) {
            const char *text = qb_cell_text(table, row, column);
            size_t padding = widths[column] - text_width(text);
            bool right = qb_is_right_aligned(table, column);
            owed += 2 + (right ? padding : 0);
            if (*text) {
                fprintf(stream, "%*s%s", (int)owed, "", text);
                owed = 0;
            }
            owed += right ? 0 : padding;
        }
        fputc('\n', stream);
    }
}

/* The bytes up to the last place that fits, or else the first, where a command can be broken: at a
 * space outside quotes that does not part a flag from its value. */
static size_t command_line(const char *text, size_t columns)
{
    const size_t most = text_span(text, columns);
    size_t end = 0, at = 0, word = 0;
    for (bool is_quoted = false; text[at] && (at <= most || !end); at++) {
        if (text[at] == ' ' && !is_quoted) {
            end = text[word] != '-' || text[at + 1] == '-' ? at : end;
            word = at + 1;
        }
        is_quoted ^= text[at] == '\'';
        at += text[at] == '\\' && !is_quoted && text[at + 1];
    }
    return at <= most || !end ? at : end;
}

/* `margin` is what stands to the left of the first line. A command can still be pasted. */
static void write_wrapped(FILE *stream, const char *margin, int margin_width,
                          const struct qb_block *block)
{
    const bool is_command = block->kind == QB_COMMAND;
    int indent = margin_width + 2 * is_command;
    for (const char *text = is_command ? shareable_restore(block->text) : block->text; *text;
         text += strspn(text, " ")) {
        const size_t room = (size_t)(SCREEN_WIDTH - indent - (block->kind == QB_SUBHEADING));
        const size_t length =
            is_command ? command_line(text, room - 2) : text_line(text, room, margin_width > 0);
        fprintf(stream, "%-*s%.*s%s\n", indent, margin, (int)length, text,
                is_command && text[length]                      ? " \\"
                : block->kind == QB_SUBHEADING && !text[length] ? ":"
                                                                : "");
        margin = "";
        indent = margin_width + 4 * is_command;
        text += length;
    }
}

/* Returns its last block. */
static const struct qb_block *write_question(FILE *stream, const struct qb_block *block)
{
    const char *margin = block->text;
    for (; block->next && block->kind != QB_END; margin = "")
        write_wrapped(stream, margin, ANSWER_INDENT, block = block->next);
    return block;
}

void qb_write_plain(FILE *stream, const struct qb_document *document)
{
    const struct qb_block *previous = NULL;
    for (const struct qb_block *block = document->first; block; block = block->next) {
        if (block->kind > QB_TABLE || qb_is_empty(block))
            continue;
        if (block->kind == QB_QUESTION) {
            fputs(previous ? "\n" : "", stream);
            previous = block = write_question(stream, block);
            continue;
        }
        bool is_line = block->kind >= QB_PARAGRAPH && block->kind < QB_TABLE;
        bool apart = previous && (!is_line || previous->kind >= QB_TABLE);
        fputs(apart ? "\n" : "", stream);
        if (is_line)
            write_wrapped(stream, "", 0, block);
        else if (*block->text)
            fprintf(stream, "%s\n", block->text);
        if (block->kind == QB_TABLE)
            write_table(stream, block);
        previous = block;
    }
}

void qb_print_document(FILE *stream, struct qb_document *document)
{
    qb_write_plain(stream, document);
    qb_document_free(document);
}
