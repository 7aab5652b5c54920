/* A chart's heading and its rows of panels, at one width. */
#include "plots/canvas.h"

#include <math.h>
#include <string.h>

#include "bench/base/embed.h"
#include "bench/base/interned.h"
#include "bench/base/text.h"
#include "plots/gnuplot.h"

extern const char qb_chart_script[];
QB_EMBED(qb_chart_script, "plots/scripts/chart.gp");

enum { EDGE = 8, GAP = 20 };

double qb_colour(int colour)
{
    /* Okabe and Ito's colours for colour-blind readers, the light ones darkened to serve as text.
     */
    static const int series[] = {0x0072B2, 0xB87700, 0x008060, 0xB0508C,
                                 0x3A94C8, 0x555555, 0x882255};
    return colour == QB_INK     ? 0x222222
           : colour == QB_FAINT ? 0x666666
           : colour == QB_ALARM ? 0xC83C00
                                : series[(size_t)colour % QB_COUNT(series)];
}

static double character_pixels(enum qb_font font)
{
    static const double pixels[] = {
        [QB_SMALL] = 6.0, [QB_PLAIN] = 6.7, [QB_STRONG] = 8.0, [QB_LARGE] = 10.4};
    return pixels[font];
}

double qb_text_pixels(const char *text, enum qb_font font)
{
    return text ? (double)text_width(text) * character_pixels(font) : 0;
}

void qb_canvas_row(struct qb_canvas *canvas, enum qb_data block, const double *row, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(canvas->data[block], isfinite(row[i]) ? "%.8e " : "NaN ", row[i]);
    g_string_append_c(canvas->data[block], '\n');
}

void qb_canvas_text(struct qb_canvas *canvas, double x, double y, enum qb_anchor anchor,
                    enum qb_font font, int colour, const char *text)
{
    if (!text || !*text)
        return;
    add_text(canvas->texts, intern(text));
    QB_ROW(canvas, QB_PLACES, x, y, anchor, font, qb_colour(colour));
}

/* Returns the top of what may follow. */
static double write_wrapped(struct qb_canvas *canvas, struct qb_box area, enum qb_font font,
                            int colour, const char *text)
{
    const double height = font == QB_LARGE ? 24 : font == QB_STRONG ? 17 : 15;
    const size_t columns = (size_t)((area.right - area.left) / character_pixels(font));
    for (; text && *text; text += strspn(text, " ")) {
        const size_t length = text_line(text, columns, true);
        qb_canvas_text(canvas, area.left, area.top + height / 2, QB_FROM_LEFT, font, colour,
                       interned("%.*s", (int)length, text));
        area.top += height;
        text += length;
    }
    return area.top;
}

static double draw_panel(struct qb_canvas *canvas, const struct qb_panel *panel, struct qb_box area)
{
    const struct qb_mark *first = panel->marks->pdata[0];
    canvas->panel++;
    area.top = write_wrapped(canvas, area, QB_STRONG, QB_INK, panel->title);
    return area.top + (first->kind == QB_BAR ? qb_draw_bars : qb_draw_points)(canvas, panel, area);
}

/* Returns the picture's height. */
static double draw_chart(struct qb_canvas *canvas, const struct qb_chart *chart, double width)
{
    struct qb_box area = {.left = EDGE, .top = EDGE, .right = width - EDGE};
    area.top = write_wrapped(canvas, area, QB_LARGE, QB_INK, chart->title);
    FOR_EACH_IN(const char *, note, chart->notes)
        area.top = write_wrapped(canvas, area, QB_SMALL, QB_FAINT, note);
    g_autoptr(GPtrArray) panels = g_ptr_array_new();
    FOR_EACH_IN(struct qb_panel *, panel, chart->panels)
        if (panel->marks->len)
            g_ptr_array_add(panels, panel);
    for (size_t i = 0; i < panels->len; i++) {
        const struct qb_panel *panel = panels->pdata[i];
        area.top += GAP;
        if (width < QB_WIDE || panel->alone || i + 1 == panels->len) {
            area.top = draw_panel(canvas, panel, area);
            continue;
        }
        struct qb_box left = area, right = area;
        left.right = (width - GAP) / 2;
        right.left = (width + GAP) / 2;
        const double bottom = draw_panel(canvas, panel, left);
        area.top = fmax(bottom, draw_panel(canvas, panels->pdata[++i], right));
    }
    return area.top + EDGE;
}

char *qb_chart_draw(const struct qb_chart *chart, enum qb_chart_width width, struct qb_error *error)
{
    static const char *const names[QB_DATA_BLOCKS] = {"Frames", "Lines", "Guides",  "Whiskers",
                                                      "Points", "Bars",  "Strokes", "Places"};
    struct qb_canvas canvas = {.texts = g_ptr_array_new()};
    for (enum qb_data block = 0; block < QB_DATA_BLOCKS; block++)
        canvas.data[block] = g_string_new(NULL);
    const double height = draw_chart(&canvas, chart, width);

    g_autoptr(GString) script = g_string_new(NULL);
    g_string_append_printf(script, "Width = %d\nHeight = %.0f\n", width, height);
    qb_gnuplot_define(script, "Texts", canvas.texts);
    for (enum qb_data block = 0; block < QB_DATA_BLOCKS; block++) {
        /* gnuplot takes no empty block, so each ends with a row of no panel. */
        g_string_append_printf(script, "$%s << END\n%s0 NaN NaN NaN 0 0\nEND\n", names[block],
                               canvas.data[block]->str);
        g_string_free(canvas.data[block], true);
    }
    g_ptr_array_unref(canvas.texts);
    return qb_gnuplot(g_string_append(script, qb_chart_script), error);
}
