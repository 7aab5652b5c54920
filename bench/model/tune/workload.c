#include "bench/model/tune/workload.h"

#include "bench/base/fail.h"
#include "bench/cli/flags.h"
#include "bench/model/runtime/job.h"

enum { CHAT_PROMPT = 512, CHAT_ANSWER = 256, PASSAGE = 256 };

static size_t flag_or(const char *flag, size_t usual)
{
    return flag_given(flag) ? flag_integer(flag) : usual;
}

struct workload workload_read(const struct network *network)
{
    const bool generates = network->kind == KIND_DECODER;
    if (!generates && flag_given("--answer"))
        die("--answer is for models that generate, and %s is %s", network->path,
            model_kind_phrases[network->kind]);
    const size_t trained = network_sequence_limit(network, SIZE_MAX);
    struct workload workload = {
        flag_or("--prompt", qb_min(generates ? CHAT_PROMPT : PASSAGE, trained / 2)),
        generates ? flag_or("--answer", qb_min(CHAT_ANSWER, trained / 4)) : 0,
        flag_integer("--slots"), .is_assumed = !flag_given("--prompt") && !flag_given("--answer")};
    /* A server wants one more place in each slot than a request takes. */
    const size_t length = workload.prompt + workload.answer;
    if (length >= trained)
        die("a request of %zu tokens is too long for %s, which takes at most %zu", length,
            network->path, trained - 1);
    workload.room = qb_round_up(length + 1, CONTEXT_STEP);
    return workload;
}

/* llama-server reads the waiting prompts first, a batch at a time, and then generates for all slots
 * in lock step. A prompt's batch also gives its first token. */
struct round workload_round(const struct workload *workload, struct pace pace)
{
    pace.prompt_token += pace.handling / (double)workload->prompt;
    pace.step += pace.handling * (double)workload->slots;
    const size_t waiting = workload->slots * workload->prompt;
    const double steps = workload->answer ? (double)workload->answer - 1 : 0;
    const double cycle = (double)waiting * pace.prompt_token + steps * pace.step;
    double wait = 0;
    for (size_t slot = 1; slot <= workload->slots; slot++)
        wait += (double)qb_min(qb_round_up(slot * workload->prompt, pace.batch), waiting);
    wait *= pace.prompt_token / (double)workload->slots;

    struct round round = round_unknown();
    round.seconds = cycle / (double)workload->slots;
    round.requests_per_minute = 60 / round.seconds;
    round.seconds_to_first_token = wait;
    round.tokens_per_second = steps > 0 ? steps / (cycle - wait) : (double)workload->prompt / wait;
    return round;
}

double workload_seconds(const struct workload *workload, struct pace pace)
{
    return workload_round(workload, pace).seconds * (double)workload->slots;
}
