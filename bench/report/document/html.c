/* A document as one page that loads nothing and runs nothing. */
#include <string.h>

#include "bench/base/embed.h"
#include "bench/report/document/document.h"

extern const char qb_report_style[];
QB_EMBED(qb_report_style, "bench/report/document/report.css");

static void write_text(FILE *stream, const char *text)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    fputs(escaped, stream);
}

static void write_element(FILE *stream, const char *tag, const char *class, const char *text)
{
    fprintf(stream, "<%s%s%s%s>", tag, *class ? " class=\"" : "", class, *class ? "\"" : "");
    write_text(stream, text);
    fprintf(stream, "</%s>", tag);
}

static void write_row(FILE *stream, const struct qb_block *table, size_t row)
{
    static const char *const classes[2][2] = {{"", "rejected"}, {"right", "right rejected"}};
    fputs(row < table->marks->len && table->marks->data[row] ? "<tr class=\"marked\">" : "<tr>",
          stream);
    for (size_t column = 0; column < qb_column_count(table); column++) {
        const char *text = qb_cell_text(table, row, column);
        bool rejected = strncmp(text, "REJECTED", strlen("REJECTED")) == 0;
        write_element(stream, row ? "td" : "th",
                      classes[qb_is_right_aligned(table, column)][rejected], text);
    }
    fputs("</tr>\n", stream);
}

static void write_table(FILE *stream, const struct qb_block *table)
{
    bool folded = table->kind == QB_FOLDED_TABLE;
    fputs(folded ? "<details>" : "", stream);
    write_element(stream, folded ? "summary" : "p", folded ? "" : "caption", table->text);
    fputs("\n<div class=\"scroll\"><table><thead>", stream);
    for (size_t row = 0; row < qb_row_count(table); row++) {
        write_row(stream, table, row);
        fputs(row ? "" : "</thead><tbody>\n", stream);
    }
    fprintf(stream, "</tbody></table></div>%s", folded ? "</details>" : "");
}

static void write_address(FILE *stream, const char *svg)
{
    g_autofree char *escaped = g_uri_escape_string(svg, "'()/:;=", false);
    fprintf(stream, "\"data:image/svg+xml,%s\"", escaped);
}

/* As an image, not inline: gnuplot gives the parts of every plot the same ids. */
static void write_picture(FILE *stream, const struct qb_block *picture)
{
    fputs("<picture><source media=\"(max-width: 720px)\" srcset=", stream);
    write_address(stream, picture->narrow_svg);
    fputs("><img alt=\"", stream);
    write_text(stream, picture->text);
    fputs("\" src=", stream);
    write_address(stream, picture->svg);
    fputs("></picture>", stream);
}

/* `open` is the question or fold that the block is in, if any. */
static void write_block(FILE *stream, const struct qb_block *block, const struct qb_block *open)
{
    static const char *const elements[][2] = {
        [QB_TITLE] = {"h1", ""},         [QB_HEADING] = {"h2", ""},
        [QB_SUBHEADING] = {"h3", ""},    [QB_QUESTION] = {"h2", ""},
        [QB_FOLD] = {"summary", ""},     [QB_PARAGRAPH] = {"p", ""},
        [QB_ANSWER] = {"p", "answer"},   [QB_NOTE] = {"p", "note"},
        [QB_WARNING] = {"p", "warning"}, [QB_FAILURE] = {"p", "failure"},
        [QB_COMMAND] = {"pre", ""},
    };
    if (block->kind == QB_PICTURE) {
        write_picture(stream, block);
    } else if (block->kind == QB_TABLE || block->kind == QB_FOLDED_TABLE) {
        write_table(stream, block);
    } else if (block->kind == QB_END) {
        fputs(open && open->kind == QB_FOLD ? "</details>" : "</div></section>", stream);
    } else {
        fputs(block->kind == QB_FOLD       ? "<details>"
              : block->kind == QB_QUESTION ? "<section>"
                                           : "",
              stream);
        write_element(stream, elements[block->kind][0], elements[block->kind][1], block->text);
        fputs(block->kind == QB_QUESTION ? "<div>" : "", stream);
    }
    fputc('\n', stream);
}

void qb_write_html(FILE *stream, const struct qb_document *document)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n",
          stream);
    write_element(stream, "title", "", document->first ? document->first->text : "");
    fprintf(stream, "\n<style>\n%s</style></head><body>\n", qb_report_style);
    for (const struct qb_block *block = document->first, *open = NULL; block; block = block->next) {
        open = block->kind == QB_QUESTION || block->kind == QB_FOLD ? block : open;
        if (!qb_is_empty(block))
            write_block(stream, block, open);
    }
    fputs("</body></html>\n", stream);
}
