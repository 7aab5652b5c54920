// twin.c, on Google's library.
#include <benchmark/benchmark.h>

#include <map>

using benchmark::Counter;

static void manual(benchmark::State &state)
{
    static std::map<int64_t, int> repetitions;
    double step = 1e-4 * state.range(0) * ++repetitions[state.range(0)];
    for (auto _ : state)
        state.SetIterationTime(step);
    state.SetBytesProcessed(64 * state.iterations());
    state.SetItemsProcessed(3 * state.iterations());
    state.counters["plain"] = 7;
    state.counters["rate"] = Counter(7, Counter::kIsRate);
    state.counters["invariant"] = Counter(7, Counter::kIsIterationInvariant);
    state.counters["average"] = Counter(7, Counter::kAvgIterations);
    state.counters["inverse"] = Counter(7, Counter::kIsIterationInvariantRate | Counter::kInvert);
    state.SetLabel("a \"label\"");
}

static void search(benchmark::State &state)
{
    for (auto _ : state)
        state.SetIterationTime(3e-6);
}

static void spin(benchmark::State &state)
{
    for (auto _ : state)
        benchmark::ClobberMemory();
}

static void fail(benchmark::State &state)
{
    state.SkipWithError("wrong answer");
}

BENCHMARK(manual)
    ->ArgName("size")
    ->Arg(2)
    ->Arg(4)
    ->UseManualTime()
    ->Iterations(10)
    ->Repetitions(3)
    ->Unit(benchmark::kMicrosecond);
BENCHMARK(search)->UseManualTime()->MinTime(0.05);
BENCHMARK(spin)->MeasureProcessCPUTime()->UseRealTime()->Iterations(1000);
BENCHMARK(fail);
BENCHMARK_MAIN();
