/* From result files to plots on disk. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/cli/flags.h"
#include "bench/run/run.h"
#include "loaders/output.h"
#include "plots/figures.h"
#include "plots/gnuplot.h"

static void read_file(struct qb_results *results, const char *path)
{
    struct qb_error error;
    if (!qb_results_read(results, path, &error))
        cli_die("%s", error.message);
}

void run_read(struct qb_results *results, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISDIR(file.st_mode)) {
        read_file(results, path);
        return;
    }
    size_t found = 0;
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++) {
        struct run_path inside = run_result_path(path, program);
        if (access(inside.text, F_OK) == 0) {
            read_file(results, inside.text);
            found++;
        }
    }
    if (!found)
        cli_die("%s holds no result file, such as gemm.json; `quantbench bench` writes them", path);
}

static bool save(const char *path, const char *svg, struct qb_error *error)
{
    struct qb_output output;
    if (!qb_output_open(&output, path, error))
        return false;
    bool saved =
        qb_output_write(&output, svg, strlen(svg), error) && qb_output_commit(&output, error);
    qb_output_discard(&output);
    return saved;
}

/* Draws all that it can. `error` describes the last failure. */
static bool draw_all(const struct qb_results *results, const char *folder, struct qb_error *error)
{
    char names[QB_FIGURE_COUNT * NAME_MAX] = "", *end = names;
    bool ok = true;
    for (const struct qb_figure *figure = qb_figures; figure < qb_figures + QB_FIGURE_COUNT;
         figure++) {
        char *svg;
        if (!qb_draw(figure, results, &svg, error) ||
            (svg && !save(run_join(folder, figure->file).text, svg, error)))
            ok = false;
        else if (svg)
            end = stpcpy(stpcpy(end, "  "), figure->file);
        free(svg);
    }
    if (names[0]) {
        cli_say("Plots in %s:", folder);
        cli_say("%s", names);
    } else if (ok) {
        cli_say("No plots: these results hold nothing to draw.");
    }
    return ok;
}

int run_present(const struct qb_results *results, const char *folder)
{
    struct qb_error error;
    size_t rejected = run_summarize(results);
    if (!qb_gnuplot_found()) {
        cli_say("No plots in %s: gnuplot is missing. Install it (on Debian, gnuplot-nox), and",
                folder);
        cli_say("`quantbench plots` will draw them from the result files.");
    } else if (!draw_all(results, folder, &error)) {
        fflush(stdout);
        cli_note("%s", error.message);
        return CLI_BAD_INPUT;
    }
    return rejected ? CLI_FAILED_CHECK : CLI_OK;
}
