/* quantbench report: the page, the summary and the plots of results that exist. */
#include "bench/report/report.h"

#include "bench/cli/flags.h"
#include "bench/commands/commands.h"
#include "bench/commands/guard_folder.h"
#include "bench/commands/summary.h"

int command_report(int argc, char **argv)
{
    const size_t count = flags_parse("report", argc, argv);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (size_t i = 1; i <= count; i++)
        if (!g_file_test(argv[i], G_FILE_TEST_IS_DIR) || !guard_folder_list(argv[i], paths))
            add_text(paths, argv[i]);
    g_autoptr(GPtrArray) runs = read_runs((const char *const *)paths->pdata, paths->len);
    if (!flag_given("--output") && count > 1 && runs->len > 1)
        die("%u runs need a folder for their report: -o DIR", runs->len);
    g_autofree char *beside =
        g_file_test(argv[1], G_FILE_TEST_IS_DIR) ? g_strdup(argv[1]) : g_path_get_dirname(argv[1]);
    return report_write(runs, NULL, flag_given("--output") ? flag_text("--output") : beside);
}
