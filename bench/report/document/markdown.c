/* A document as GitHub's Markdown. */
#include <ctype.h>
#include <string.h>

#include "bench/report/document/document.h"

static bool is_markup(const char *text, const char *at)
{
    if (*at == '_') /* inside a word, as in Q8_0, it is plain */
        return at == text || !isalnum((unsigned char)at[-1]) || !isalnum((unsigned char)at[1]);
    return strchr("\\`*[]|~$#@&>", *at) || (at == text && strchr("+-=", *at));
}

static void write_text(FILE *stream, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '<')
            fputs("&lt;", stream);
        else
            fprintf(stream, "%s%c", is_markup(text, at) ? "\\" : "", *at);
    }
}

static void write_paragraph(FILE *stream, const char *mark, const struct qb_block *block)
{
    fputs(mark, stream);
    write_text(stream, block->text);
    fputs("\n\n", stream);
}

static void write_table(FILE *stream, const struct qb_block *table)
{
    write_paragraph(stream, "#### ", table);
    for (size_t row = 0; row < qb_row_count(table); row++) {
        for (size_t column = 0; column < qb_column_count(table); column++) {
            fputs(column ? " | " : "| ", stream);
            write_text(stream, qb_cell_text(table, row, column));
        }
        fputs(" |\n", stream);
        for (size_t column = 0; row == 0 && column < qb_column_count(table); column++)
            fputs(qb_is_right_aligned(table, column) ? "|--:" : "|---", stream);
        fputs(row == 0 ? "|\n" : "", stream);
    }
    fputc('\n', stream);
}

static bool is_written(const struct qb_block *block)
{
    return block->kind <= QB_TABLE && !qb_is_empty(block);
}

/* Not if all that it holds is for HTML. */
static bool needs_heading(const struct qb_block *fold)
{
    for (const struct qb_block *block = fold->next; block && block->kind != QB_END;
         block = block->next)
        if (is_written(block) && block->kind != QB_SUBHEADING && block->kind != QB_NOTE)
            return true;
    return false;
}

void qb_write_markdown(FILE *stream, const struct qb_document *document)
{
    static const char *const marks[] = {
        [QB_TITLE] = "# ",      [QB_HEADING] = "## ", [QB_SUBHEADING] = "#### ",
        [QB_QUESTION] = "### ", [QB_FOLD] = "## ",    [QB_PARAGRAPH] = "",
        [QB_ANSWER] = "",       [QB_NOTE] = "",       [QB_WARNING] = "> ",
        [QB_FAILURE] = "> "};
    bool is_hidden = false;
    for (const struct qb_block *block = document->first; block; block = block->next) {
        if (block->kind == QB_FOLD || block->kind == QB_END)
            is_hidden = block->kind == QB_FOLD && !needs_heading(block);
        if (is_hidden || !is_written(block))
            continue;
        if (block->kind == QB_COMMAND) /* no fence, which its text could close */
            fprintf(stream, "    %s\n\n", block->text);
        else if (block->kind == QB_TABLE)
            write_table(stream, block);
        else
            write_paragraph(stream, marks[block->kind], block);
    }
}
