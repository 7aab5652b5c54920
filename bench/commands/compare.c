/* quantbench compare: two stored runs, or two builds. */
#include <elf.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/backends/tuning.h"
#include "bench/cli/flags.h"
#include "bench/commands/commands.h"
#include "bench/commands/compare_builds.h"
#include "bench/commands/summary.h"
#include "bench/report/report.h"
#include "kernels/cpu.h"

static const double BUILD_SLOWDOWN = 0.07;

struct request {
    char **sides, **flags; /* the operands: two, and then those for the programs */
    size_t flag_count;
};

/* By its first bytes, since on some file systems every file is executable. */
static bool is_program(const char *path)
{
    struct stat status;
    char start[SELFMAG] = "";
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    FILE *file = fopen(path, "rbe");
    bool read = file && fread(start, 1, sizeof start, file) == sizeof start;
    if (file)
        fclose(file);
    return read && (memcmp(start, ELFMAG, SELFMAG) == 0 || memcmp(start, "#!", 2) == 0);
}

/* In an installation, a build folder, its bin/ or a checkout; or NULL. */
static const char *find_program(const char *build, enum run_program program)
{
    static const char *const places[] = {"", "bin/", "build/bin/"};
    for (size_t i = 0; i < QB_COUNT(places); i++) {
        const char *path = interned("%s/%squantbench-%s", build, places[i], run_programs[program]);
        if (is_program(path))
            return path;
    }
    return NULL;
}

static bool is_build(const char *path)
{
    if (access(path, F_OK) != 0)
        die("%s: No such file or directory", path);
    return is_program(path) || find_program(path, RUN_GEMM);
}

/* A small selection, since every round runs it again. A flag of the user's takes the place of one
 * here. */
static const char *default_flags(const char *program)
{
    if (strcmp(basename(program), "quantbench-gemm") == 0)
        return "--backends=native --types=q8_0,q4_0,q4_k,q6_k,f16 --shapes=1024x1024 "
               "--tokens=1,128 "
               "--cache=hot --benchmark_min_time=0.005s --benchmark_repetitions=6";
    if (strcmp(basename(program), "quantbench-load") == 0)
        return "--backends=native --policies=packed,repack,f32 --benchmark_repetitions=3";
    return "--benchmark_repetitions=3";
}

static int run_pair(struct comparison *comparison, const struct request *request,
                    enum run_program program)
{
    g_autoptr(GPtrArray) flags = g_ptr_array_new();
    const char *programs[COMPARE_SIDES];
    for (enum compare_side side = 0; side < COMPARE_SIDES; side++) {
        const char *build = request->sides[side];
        programs[side] = is_program(build) ? build : find_program(build, program);
        if (!programs[side])
            die("%s holds no quantbench-%s", build, run_programs[program]);
    }
    g_auto(GStrv) defaults = g_strsplit(default_flags(programs[COMPARE_NEW]), " ", -1);
    for (char **flag = defaults; *flag; flag++)
        if (!flag_is_among(run_programs[program], *flag, request->flags, request->flag_count))
            add_text(flags, *flag);
    for (size_t i = 0; i < request->flag_count; i++)
        add_text(flags, request->flags[i]);
    return compare_builds(comparison, programs, flags, flag_integer("--rounds"));
}

static int run_builds(struct comparison *comparison, const struct request *request)
{
    bool single = request->flag_count || is_program(request->sides[COMPARE_OLD]) ||
                  is_program(request->sides[COMPARE_NEW]);
    const char *list = flag_given("--programs") ? flag_text("--programs")
                       : single                 ? "gemm"
                                                : "gemm,load";
    struct cli_values programs = cli_choices("--programs", list, run_programs, RUN_PROGRAM_COUNT);
    /* A process that was tuned by another chance would seem faster or slower. */
    tuning_hand_down(qb_tier_best(qb_cpu_features()));
    int status = 0;
    for (size_t i = 0; !status && i < programs.count; i++)
        status = run_pair(comparison, request, (enum run_program)programs.values[i]);
    return status;
}

static void read_stored(struct comparison *comparison, const struct request *request)
{
    if (request->flag_count || flag_given("--programs") || flag_given("--rounds"))
        die("%s is for two builds, but %s holds results",
            request->flag_count      ? request->flags[0]
            : flag_given("--rounds") ? "--rounds"
                                     : "--programs",
            request->sides[COMPARE_OLD]);
    const char *const *sides = (const char *const *)request->sides;
    g_autoptr(GPtrArray) old = read_runs(&sides[COMPARE_OLD], 1);
    g_autoptr(GPtrArray) new = read_runs(&sides[COMPARE_NEW], 1);
    compare_stored(comparison, old, new);
}

int command_compare(int argc, char **argv)
{
    const struct request request = {.sides = argv + 1,
                                    .flags = argv + 1 + COMPARE_SIDES,
                                    .flag_count =
                                        flags_parse("compare", argc, argv) - COMPARE_SIDES};
    const char *old = request.sides[COMPARE_OLD], *new = request.sides[COMPARE_NEW];
    bool builds = is_build(old);
    if (is_build(new) != builds)
        die("%s is a build, but %s is not: give two builds, or two sets of results",
            builds ? old : new, builds ? new : old);
    struct comparison comparison = comparison_new(
        builds && !flag_given("--max-slowdown") ? BUILD_SLOWDOWN : flag_number("--max-slowdown"),
        flag_number("--max-heap-growth"));
    int status = 0;
    if (builds)
        status = run_builds(&comparison, &request);
    else
        read_stored(&comparison, &request);
    if (status) {
        tell("interrupted, so there is no verdict");
    } else {
        report_comparison(stdout, &comparison, interned("%s (NEW) against %s (OLD)", new, old),
                          flag_given("--markdown"));
        status = comparison_count(&comparison, REGRESSION)     ? STATUS_FAILED_CHECK
                 : comparison_count(&comparison, NOT_COMPARED) ? STATUS_BAD_INPUT
                                                               : STATUS_OK;
    }
    comparison_free(&comparison);
    return status;
}
