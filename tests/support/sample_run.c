#include "tests/support/sample_run.h"

#include <stdlib.h>
#include <string.h>

static const double round_factors[] = {1, 1.1, 0.9};

static void add_case(json_t *rows, const struct sample_run *run, const char *name, double seconds,
                     json_t *keys /* taken over */)
{
    bool rejected = run->rejected && strstr(name, run->rejected);
    for (size_t i = 0; i < (rejected ? 1 : QB_COUNT(round_factors)); i++) {
        json_t *row =
            json_pack("{ss ss ss sf}", "run_name", name, "gate", rejected ? "rejected" : "passed",
                      "time_unit", "us", "real_time",
                      rejected ? 0 : 1e6 * seconds * (1 + run->slowdown) * round_factors[i]);
        if (rejected)
            json_object_update_new(row,
                                   json_pack("{ss ss*}", "error_message",
                                             "element 7 is off. Replay: quantbench-gemm --seed 1",
                                             "diagnosis", run->diagnosis));
        json_object_set_new(row, "disturbed", json_boolean(run->disturbed));
        json_object_update(row, keys);
        json_array_append_new(rows, row);
    }
    json_decref(keys);
}

static void add_products(json_t *rows, const struct sample_run *run, const char *backend, int m,
                         int threads)
{
    static const struct {
        const char *name, *activations;
        double bytes, gigaflops;
    } types[] = {{"Q4_0", "int8", 0.56, 150}, {"Q4_K", "int8", 0.56, 140},
                 {"Q8_0", "int8", 1.06, 100}, {"Q8_0", "f16", 1.06, 60},
                 {"F16", "f32", 2, 50},       {"F32", "f32", 4, 45}};
    for (size_t i = 0; i < QB_COUNT(types); i++) {
        /* Only Q8_0 has the third shape, and is slow on it: no comparison may count it. */
        for (int n = 1024; n <= (strcmp(types[i].name, "Q8_0") == 0 ? 3072 : 2048); n += 1024) {
            double rate = 1e9 * types[i].gigaflops * threads / (m == 1 ? 5 : 1) /
                          (backend == run->peer ? 2 : 1) / (n == 3072 ? 3 : 1);
            double seconds = 2.0 * m * n * 1024 / rate;
            add_case(rows, run,
                     format_text("gemm/%s/%s/act:%s/M:%d/N:%d/threads:%d", backend, types[i].name,
                                 types[i].activations, m, n, threads),
                     seconds,
                     json_pack("{ss ss ss ss ss si si si si sf sf sf sf sf}", "tensor", "w",
                               "backend", backend, "type", types[i].name, "activations",
                               types[i].activations, "cache", m == 1 ? "cold" : "hot", "M", m, "N",
                               n, "K", 1024, "compute_threads", threads, "bytes_per_second",
                               types[i].bytes * n * 1024 / seconds, "read_bytes_per_second",
                               20e9 * threads, "f32_peak_flops", 90e9 * threads, "int8_peak_flops",
                               250e9 * threads, "bf16_peak_flops", 170e9 * threads));
        }
    }
}

static void add_load(json_t *rows, const struct sample_run *run, const char *policy, int threads,
                     double peak)
{
    peak *= 1 + run->heap_growth;
    add_case(rows, run, format_text("load/native/%s/threads:%d", policy, threads), 0.1,
             json_pack("{ss ss sb sf sf sf s[[ff][ff]]}", "backend", "native", "policy", policy,
                       "baseline", peak > 2, "floor_bytes", 1e6, "peak_ratio", peak,
                       "allocated_ratio", peak + 0.1, "heap_timeline", 0.0, 0.0, 0.1, 1e6 * peak));
}

static void add_pass(json_t *rows, const struct sample_run *run, const char *config, int threads,
                     double rate, double cosine)
{
    add_case(rows, run, format_text("model/native/%s/tokens:1/threads:%d", config, threads),
             1 / (rate * threads),
             json_pack("{ss ss si si si sf sf}", "backend", "native", "config", config, "tokens", 1,
                       "compute_threads", threads, "weight_bytes", 3 << 20, "quality_cosine",
                       cosine, "min_cosine", 0.99));
}

/* In a runtime, int8 is 1.5 times as fast as f16. */
static void add_runtime(json_t *rows, const struct sample_run *run, const char *backend,
                        int threads, double speed)
{
    static const struct {
        const char *config;
        double rate, cosine;
        bool fits;
    } files[] = {{"f16", 10, 1, true},
                 {"int8", 15, 0.9996, true},
                 {"q4_0", 25, 0.96, true},
                 {"f32", 5, 1, false}};
    for (size_t i = 0; i < QB_COUNT(files); i++) {
        const char *config = files[i].config;
        add_case(rows, run,
                 format_text("model/%s/%s/tokens:1/threads:%d", backend, config, threads),
                 1 / (speed * files[i].rate * threads),
                 json_pack("{ss ss si si si si si si sf sf sb sb ss}", "backend", backend, "config",
                           config, "tokens", 1, "compute_threads", threads, "weight_bytes", 3 << 20,
                           "peak_rss_bytes", (files[i].fits ? 5 : 9) << 20, "fit_in_bytes", 8 << 20,
                           "context_size", 512, "quality_cosine", files[i].cosine, "min_cosine",
                           0.99, "fits", files[i].fits, "in_runtime", true, "serve_command",
                           format_text("%s -m %s", backend, run->runtime_file)));
    }
}

static void add_attention(json_t *rows, const struct sample_run *run, int threads)
{
    for (int depth = 256; depth <= 4096; depth *= 16) {
        for (int is_int8 = 0; is_int8 < 2; is_int8++) {
            const char *type = is_int8 ? "Q8_0" : "F16";
            const double rate = 20e9 * threads * (is_int8 && depth == 4096 ? 1.5 : 1);
            add_case(rows, run,
                     format_text("attention/native/%s/depth:%d/threads:%d", type, depth, threads),
                     4.0 * depth * 8 * 64 / rate,
                     json_pack("{ss ss ss si si si si si si sf}", "backend", "native", "type", type,
                               "cache", "cold", "heads", 8, "kv_heads", 2, "head_size", 64, "depth",
                               depth, "tokens", 1, "compute_threads", threads, "flops_per_second",
                               rate));
        }
    }
}

static void write_rows(const char *path, const struct sample_run *run, json_t *rows)
{
    json_t *file =
        json_pack("{s{ss ss ss ss* ss*} so}", "context", "quantbench_format", "1", "cpu_model",
                  "Test CPU", "model", run->model ? run->model : "sample.gguf", "commit",
                  run->commit, "date", run->date, "benchmarks", rows);
    assert_int_equal(json_dump_file(file, path, JSON_INDENT(1)), 0);
    json_decref(file);
}

const char *write_sample_run(const char *folder, struct sample_run run)
{
    const char *path = scratch_directory(folder);
    json_t *gemm = json_array(), *load = json_array(), *model = json_array();
    for (int threads = 1; threads < 1 << run.thread_counts; threads *= 2) {
        for (int m = 1; m <= 512; m *= 512) {
            add_products(gemm, &run, "native", m, threads);
            if (run.peer)
                add_products(gemm, &run, run.peer, m, threads);
        }
        if (run.f16_control)
            add_case(gemm, &run, format_text("gemm/native/F16/M:64/threads:%d", threads), 1e-3,
                     json_pack("{ss ss ss ss si si si si}", "backend", "native", "type", "F16",
                               "activations", "f16", "cache", "hot", "M", 64, "N", 1024, "K", 512,
                               "compute_threads", threads));
        add_load(load, &run, "packed", threads, 0.2);
        add_load(load, &run, "f32", threads, 1 + 0.001 * threads);
        add_load(load, &run, "copy", threads, 2.1);
        add_pass(model, &run, "f16", threads, 20, 1);
        add_pass(model, &run, "int8", threads, 30, 0.9995);
        if (run.runtime_file) {
            add_runtime(model, &run, "llama.cpp", threads, 1);
            add_runtime(model, &run, "llama.cpp+native", threads, 1.2);
        }
    }
    write_rows(format_text("%s/gemm.json", path), &run, gemm);
    write_rows(format_text("%s/load.json", path), &run, load);
    write_rows(format_text("%s/model.json", path), &run, model);
    if (run.attention) {
        json_t *attention = json_array();
        for (int threads = 1; threads < 1 << run.thread_counts; threads *= 2)
            add_attention(attention, &run, threads);
        write_rows(format_text("%s/attention.json", path), &run, attention);
    }
    return path;
}

const char *file_in(const char *folder, const char *name)
{
    return read_file(format_text("%s/%s", folder, name), NULL);
}

size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

void assert_in_order(const char *text, const char *const *parts)
{
    for (; *parts; parts++) {
        assert_contains(text, *parts);
        text = strstr(text, *parts);
    }
}

const char *unwrapped(const char *text)
{
    char *flat = keep_until_exit(strdup(text), free), *end = flat;
    for (; *text; text++)
        if (!strchr(" \n", *text) || (end > flat && end[-1] != ' '))
            *end++ = (char)(*text == '\n' ? ' ' : *text);
    *end = 0;
    return flat;
}
