/* The parts of a report, put together for several runs. */
#include "bench/report/sections.h"

/* The run in which a run's file raced: itself, unless `bench` got several files of one model, which
 * all race in the first one's. */
static const struct run *race_run(const GPtrArray *runs, size_t index)
{
    const struct run *own = runs->pdata[index];
    while (!own->judgement->choices->len && index-- > 0) {
        const struct run *earlier = runs->pdata[index];
        FOR_EACH_IN(const struct result *, result, earlier->results)
            if (g_str_equal(result->file, own->model) && run_same_origin(earlier, own))
                return earlier;
    }
    return own;
}

/* ---- Questions ---- */

static const struct question {
    const char *words;
    /* Either may be NULL. The first is about the race between formats, and files. */
    report_answer *of_the_race, *of_the_run;
} questions[] = {
    {"What to serve", NULL, report_deployment},
    {"What each gained", NULL, report_deployment_gains},
    {"What to use", report_advice, NULL},
    {"int8 against f16", NULL, report_int8},
    {"An int8 cache", NULL, report_attention},
    {"How much RAM", report_running, report_loading},
    {"Was it right?", NULL, report_correctness},
    {"Trust the times?", NULL, report_trust},
};

static bool says_anything(const struct qb_document *document)
{
    const struct qb_block *block = document->first;
    while (block && qb_is_empty(block))
        block = block->next;
    return block;
}

static bool say_the_same(const struct qb_document *a, const struct qb_document *b)
{
    const struct qb_block *left = a->first, *right = b->first;
    while (left && right && left->kind < QB_TABLE && g_str_equal(left->text, right->text))
        left = left->next, right = right->next;
    return !left && !right;
}

void report_join(struct qb_document *document, const GPtrArray *runs, struct qb_document *parts)
{
    bool agree = true;
    for (size_t i = 1; i < runs->len; i++)
        agree &= say_the_same(parts, &parts[i]);
    for (size_t i = 0; i < runs->len; i++) {
        if (!agree && says_anything(&parts[i]))
            qb_add_block(document, QB_SUBHEADING, "%s", ((struct run *)runs->pdata[i])->name);
        if (!agree || i == 0)
            qb_take_document(document, &parts[i]);
        qb_document_free(&parts[i]);
    }
}

void report_answers(struct qb_document *document, const GPtrArray *runs)
{
    bool is_one_race = runs->len > 1;
    for (size_t i = 1; i < runs->len; i++)
        is_one_race &= race_run(runs, i) == runs->pdata[0];
    for (const struct question *question = questions; question < questions + QB_COUNT(questions);
         question++) {
        struct qb_document answer = {0}, parts[FEW_RUNS] = {0};
        if (question->of_the_race && is_one_race)
            question->of_the_race(&answer, runs->pdata[0], true);
        for (size_t i = 0; i < runs->len; i++) {
            if (question->of_the_race && !is_one_race)
                question->of_the_race(&parts[i], runs->pdata[i], runs->len == 1);
            if (question->of_the_run)
                question->of_the_run(&parts[i], runs->pdata[i], runs->len == 1);
        }
        report_join(&answer, runs, parts);
        qb_add_enclosed(document, QB_QUESTION, question->words, &answer);
    }
}

/* ---- Side by side ---- */

struct topic {
    report_describer *describe;
    bool of_the_race;
};

static void add_side_by_side(struct qb_document *document, const char *caption,
                             const GPtrArray *runs, const struct topic *topics, size_t count)
{
    g_autoptr(GPtrArray) headings = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GHashTable) values = g_hash_table_new(NULL, NULL);
    struct facts facts = {headings, values, 0};
    for (const struct topic *topic = topics; topic < topics + count; topic++)
        for (facts.run = 0; facts.run < runs->len; facts.run++)
            topic->describe(&facts, topic->of_the_race ? race_run(runs, facts.run)
                                                       : runs->pdata[facts.run]);
    FOR_EACH_IN(const struct run *, run, runs)
        add_text(names, runs->len > 1 ? run->name : "");

    const bool runs_are_rows = runs->len > FEW_RUNS;
    const GPtrArray *rows = runs_are_rows ? names : headings,
                    *columns = runs_are_rows ? headings : names;
    struct qb_block *table = qb_add_block(document, QB_TABLE, "%s", caption);
    qb_add_column(table, QB_LEFT, "");
    FOR_EACH_IN(const char *, column, columns)
        qb_add_column(table, QB_LEFT, column);
    for (size_t row = 0; row < rows->len; row++) {
        qb_add_cells(table, "%s", (const char *)rows->pdata[row]);
        for (size_t column = 0; column < columns->len; column++)
            qb_add_cells(table, "%s",
                         runs_are_rows ? fact_of(&facts, row, headings->pdata[column])
                                       : fact_of(&facts, column, headings->pdata[row]));
    }
}

void report_headlines(struct qb_document *document, const GPtrArray *runs)
{
    static const struct topic topics[] = {{report_origin_facts, false},
                                          {report_advice_facts, true},
                                          {report_int8_facts, false},
                                          {report_load_facts, false},
                                          {report_gate_facts, false}};
    add_side_by_side(document, "The runs side by side", runs, topics, QB_COUNT(topics));
}

void report_machines(struct qb_document *document, const GPtrArray *runs)
{
    add_side_by_side(document, "What was measured, and where", runs,
                     &(struct topic){report_machine_facts, false}, 1);
}
