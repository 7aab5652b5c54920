/* A few small benchmarks on libbench. twin.cc has the same on Google's library. */
#include <libbench.h>

static void manual(struct lb_state *state)
{
    double step = 1e-4 * (double)state->args[0] * (1 + state->repetition);
    while (lb_keep_running(state))
        lb_add_manual_time(state, step);
    lb_bytes_processed(state, 64 * (double)state->iterations);
    lb_items_processed(state, 3 * (double)state->iterations);
    lb_counter(state, "plain", 7, 0);
    lb_counter(state, "rate", 7, LB_RATE);
    lb_counter(state, "invariant", 7, LB_ITERATION_INVARIANT);
    lb_counter(state, "average", 7, LB_ITERATION_AVERAGE);
    lb_counter(state, "inverse", 7, LB_PER_ITERATION_RATE | LB_INVERT);
    lb_set_label(state->self, "a \"label\"");
}

static void search(struct lb_state *state)
{
    while (lb_keep_running(state))
        lb_add_manual_time(state, 3e-6);
}

static void spin(struct lb_state *state)
{
    while (lb_keep_running(state))
        lb_clobber_memory();
}

static void fail(struct lb_state *state)
{
    lb_reject(state->self, "wrong answer");
}

int main(int argc, char **argv)
{
    struct lb_suite *suite = lb_suite_new(NULL);
    for (int64_t size = 2; size <= 4; size += 2)
        lb_add(suite, &(struct lb_spec){.name = "manual",
                                        .body = manual,
                                        .args = &(struct lb_arg){"size", size},
                                        .arg_count = 1,
                                        .clock = LB_MANUAL_TIME,
                                        .iterations = 10,
                                        .repetitions = 3,
                                        .unit = LB_US});
    lb_add(suite, &(struct lb_spec){
                      .name = "search", .body = search, .clock = LB_MANUAL_TIME, .min_time = 0.05});
    lb_add(suite, &(struct lb_spec){.name = "spin",
                                    .body = spin,
                                    .clock = LB_REAL_TIME,
                                    .process_cpu_time = true,
                                    .iterations = 1000});
    lb_add(suite, &(struct lb_spec){.name = "fail", .body = fail});
    return lb_main(suite, argc, argv);
}
