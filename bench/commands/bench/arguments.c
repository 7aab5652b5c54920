/* What each of bench's programs is given, and what --quick and --full mean to it. */
#include "bench/commands/bench/bench.h"
#include "bench/commands/spawn.h"

struct line {
    GPtrArray *words;
    GHashTable *settled; /* the flags that are not to be handed on as they were typed */
};

/* With a NULL value, the program does not get the flag. */
static void set(struct line *line, const char *flag, const char *value)
{
    g_hash_table_add(line->settled, (char *)flag);
    if (value)
        add_text(line->words, interned("%s=%s", flag, value));
}

static void hand_on_the_rest(struct line *line, const char *program)
{
    for (const struct flag *flag = flag_table; flag->name; flag++) {
        if (!flag_belongs_to(flag, program) || !flag_given(flag->name) ||
            g_hash_table_contains(line->settled, flag->name))
            continue;
        if (flag->type == FLAG_SWITCH)
            add_text(line->words, flag->name);
        else
            set(line, flag->name, flag_text(flag->name));
    }
}

/* Configurations are made from the reference, so the user's other files run only as stored. */
static const char *quick_configs(bool has_several_files, bool has_reference)
{
    return has_several_files ? "as-stored" : has_reference ? "as-stored,f16,int8" : "f16,int8";
}

static void set_for_model(struct line *line, const struct bench_plan *plan,
                          const struct bench_model *model)
{
    bool has_several_files = false;
    for (const struct bench_model *other = model + 1; other < plan->models + plan->model_count;
         other++) {
        set(line, "--model", other->first == model ? other->path : NULL);
        has_several_files |= other->first == model;
    }
    set(line, "--reference", model->has_reference ? flag_text("--reference") : NULL);
    set(line, "--text", plan->text);
    set(line, "--ranking", plan->ranking);
    if (flag_given("--quick")) {
        if (!flag_given("--configs"))
            set(line, "--configs", quick_configs(has_several_files, model->has_reference));
        set(line, "--layers", "1");
        set(line, "--quality-tokens", "16");
        set(line, "--tokens", "1,32");
    }
    if (flag_given("--full")) {
        set(line, "--tokens", "1,512,1024,2048");
        set(line, "--resident", "all");
    }
}

GPtrArray *bench_words(const struct bench_plan *plan, const struct bench_step *step, double seconds,
                       const char *out)
{
    const struct bench_model *model = &plan->models[step->model];
    const bool adds_rounds = flag_given("--precision") || flag_given("--max-time");
    g_autoptr(GHashTable) settled = g_hash_table_new(g_str_hash, g_str_equal);
    struct line line = {g_ptr_array_new(), settled};
    add_text(line.words, sibling_path(run_programs[step->program]));
    set(&line, "--benchmark_out", out);
    set(&line, "--benchmark_out_format", "json");
    set(&line, "--benchmark_list_tests", out ? NULL : "true");
    set(&line, "--benchmark_context", flag_text("--benchmark_context"));
    set(&line, "--model", model->path);
    set(&line, "--max-time", flag_given("--max-time") ? interned("%.3fs", seconds) : NULL);
    set(&line, "--backends", plan->backends[step->program]);
    if (step->program == RUN_GEMM && flag_given("--quick") && model->shape)
        set(&line, "--shapes", model->shape);
    if (step->program == RUN_ATTENTION) {
        set(&line, "--tokens", flag_given("--full") ? NULL : "1");
        set(&line, "--depth", flag_given("--quick") ? "512" : "256,1024,4096,16384");
    }
    if (step->program == RUN_MODEL)
        set_for_model(&line, plan, model);
    if (flag_given("--quick"))
        set(&line, "--benchmark_min_time", "1x");
    if ((flag_given("--quick") || flag_given("--full")) && !adds_rounds)
        set(&line, "--benchmark_repetitions", "3");
    hand_on_the_rest(&line, run_programs[step->program]);
    return line.words;
}
