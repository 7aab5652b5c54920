/* quantbench plots: the plots and the summary of results that exist. */
#include <libgen.h>
#include <sys/stat.h>

#include "bench/cli/flags.h"
#include "bench/commands/commands.h"
#include "bench/run/run.h"

static struct run_path folder_of(const char *path)
{
    struct stat file;
    struct run_path copy = run_join(path, "");
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode) ? copy
                                                           : run_join(dirname(copy.text), "");
}

int command_plots(int argc, char **argv)
{
    const char *output = NULL;
    const struct cli_flag flags[] = {
        {"--output", "-o", "DIR", "where the plots go (default: beside the results)", &output},
        {0},
    };
    size_t count = cli_parse(
        &(struct cli_command){
            .usage = "quantbench plots RUN... [-o DIR]",
            .summary = "Draws and summarizes one run, given as its folder or as its result files.",
            .flags = flags,
            .examples = "quantbench plots results/latest\n"
                        "quantbench plots gemm.json load.json -o pictures",
            .min_operands = 1,
            .max_operands = CLI_MAX_ITEMS},
        argc, argv);

    struct qb_results results = {0};
    for (size_t i = 1; i <= count; i++)
        run_read(&results, argv[i]);
    struct run_path beside = folder_of(argv[1]);
    run_make_folder(output ? output : beside.text);
    int status = run_present(&results, output ? output : beside.text);
    qb_results_free(&results);
    return status;
}
