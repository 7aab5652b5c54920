/* The commands. bench/quantbench.c has the function that runs each. */
#include <stdint.h>

#include "bench/cli/table.h"

/* clang-format off */
const struct command command_table[] = {
    {"", "COMMAND [ARGUMENT...]",
     .summary = "Finds the fastest correct weight format for a GGUF model on this CPU, and the "
                "memory that loading it takes. A time is reported only for output that was checked.",
     .examples = "quantbench bench --model model.gguf -o results/mine\n"
                 "quantbench gemm --types q8_0,f16 --tokens 1,512\n"
                 "quantbench load --model model.gguf --policies packed,f32"},
    {"bench", "[FLAG...]",
     .brief = "measure, check, plot and summarize a model: start here",
     .summary = "Times and checks a model's matrix products, its loading and its forward pass, "
                "then writes the plots and report.html.",
     .examples = "quantbench bench\n"
                 "quantbench bench --model model.gguf --threads 1,4,8 -o results/mine\n"
                 "quantbench bench -m q4_k_m.gguf -m q8_0.gguf --reference f16.gguf\n"
                 "quantbench bench --quick --max-peak-ratio f32=1.02"},
    {"gemm", "[FLAG...]", .takes_google_flags = true,
     .brief = "time checked matrix products by type, shape and thread count",
     .summary = "Times matrix products on a model's weights. Only output that passed the gate has "
                "a time.",
     .examples = "quantbench gemm --model model.gguf\n"
                 "quantbench gemm --types q8_0,f16 --shapes 4096x4096 --tokens 1,512\n"
                 "quantbench gemm --backends native,./mine.so --benchmark_out=gemm.json"},
    {"attention", "[FLAG...]", .takes_google_flags = true,
     .brief = "time checked attention by the cache's type, depth and thread count",
     .summary = "Times attention in a model's shapes, on an f16 and an int8 cache. Only output "
                "that passed the gate has a time.",
     .examples = "quantbench attention --model model.gguf\n"
                 "quantbench attention --heads 32/8 --head-size 128 --depth 4096 --tokens 1,8\n"
                 "quantbench attention --heads 32/8/128,9/3/64 --backends native,ggml --scorecard"},
    {"load", "[FLAG...]", .takes_google_flags = true,
     .brief = "time checked loads of a model, and profile their memory",
     .summary = "Loads a GGUF model by each policy, checks every load bit for bit, and reports its "
                "time and its memory against the floor: the model's size as dense f32.",
     .examples = "quantbench load --model model.gguf\n"
                 "quantbench load --policies packed,mmap --page-cache warm,cold --threads 1\n"
                 "quantbench load --max-peak-ratio f32=1.02 --benchmark_out=load.json\n"
                 "quantbench load --backends native,./mine.so --policies f32"},
    {"accelerate", "-- COMMAND...", 1, SIZE_MAX,
     .brief = "run llama.cpp, or a program that uses it, with our kernels inside",
     .summary = "Runs any program that has a shared llama.cpp, unmodified, with our kernels for its "
                "weights and its attention. It says on standard error what it took, or why "
                "nothing. The exit status is the program's.",
     .examples = "quantbench accelerate -- llama-server -m model.gguf\n"
                 "quantbench accelerate -- python3 chat.py\n"
                 "QUANTBENCH_BACKEND=./mine.so quantbench accelerate -- llama-bench -m model.gguf"},
    {"profile", "-m FILE [FLAG...] -- COMMAND...", 0, SIZE_MAX,
     .brief = "profile the memory of any program that loads a model",
     .summary = "Runs a program unmodified, and reports its heap, its RSS and where it allocates, "
                "against the floor: the model's size as dense f32. Its child processes count too. "
                "The report goes to standard error.",
     .examples = "quantbench profile -m model.gguf -- python3 load.py model.gguf\n"
                 "quantbench profile -m model.gguf --until listening -- llama-server -m model.gguf\n"
                 "quantbench profile -m model.gguf --max-rss-ratio 0.4 --benchmark_out=mine.json "
                 "-- ./mine"},
    {"guard", "[FLAG...] [-- COMMAND...]",
     .brief = "hold a load to its budgets on each commit, and report the trend",
     .summary = "Measures the memory of loading a model, adds the run to a history, and writes a "
                "report of that history. With a command it also takes the flags of profile, and "
                "without one those of load.",
     .examples = "quantbench guard -m model.gguf --policies f32 --backends ./mine.so "
                 "--max-peak-ratio 1.05\n"
                 "quantbench guard -m model.gguf --max-rss 2G --max-heap-growth 5% --until ready "
                 "-- ./server"},
    {"model", "[FLAG...]", .takes_google_flags = true,
     .brief = "find the fastest correct format and threads for a whole model",
     .summary = "Runs a whole model in each weight format, and names the fastest that is right and "
                "accurate enough. Repeat --model to compare files of one model.",
     .examples = "quantbench model --model model-f16.gguf\n"
                 "quantbench model -m model-f16.gguf --backends llama.cpp --text mine.txt\n"
                 "quantbench model -m q4_k_m.gguf -m q5_k_m.gguf -m q8_0.gguf\n"
                 "quantbench model --configs f16,int8 --tokens 512,2048 --min-cosine 0.999"},
    {"tune", "-m FILE [FLAG...]",
     .brief = "from a workload to a file and a server command",
     .summary = "Searches formats and llama-server's settings for the most requests a minute that "
                "fit in memory and are as accurate as a stock Q4_K_M file. It ends with a file, a "
                "command to paste, and what to expect of it.",
     .examples = "quantbench tune -m model-f16.gguf\n"
                 "quantbench tune -m model-f16.gguf --prompt 2000 --answer 200 --slots 4 "
                 "--fit-in 400M --text mine.txt\n"
                 "quantbench tune -m q4_k_m.gguf -m q8_0.gguf --configs as-stored --max-time 2m"},
    {"check", "BACKEND [FLAG...]", 1, 1,
     .brief = "put a backend through the gate and the corner cases, untimed",
     .summary = "Puts a backend, by name or path, through the gate on many shapes and through "
                "inputs that have broken other kernels. Times nothing.",
     .examples = "quantbench check ./mine.so\n"
                 "quantbench check ggml --types q4_0,q4_k --seeds 20"},
    {"machine", "[FLAG...]",
     .brief = "measure read bandwidth and the arithmetic peaks",
     .summary = "Measures read bandwidth and the f32, int8 and bf16 peaks, each the best of ten "
                "attempts.",
     .examples = "quantbench machine --isa all --threads 1"},
    {"report", "RUN... [-o DIR]", 1, SIZE_MAX,
     .brief = "write the report and plots of a run, or of several side by side",
     .summary = "Writes report.html, summary.md and the plots. A run is its folder, or its result "
                "files. Runs of several machines stand side by side, and loads of several commits "
                "make a history.",
     .examples = "quantbench report results/latest\n"
                 "quantbench report gemm.json load.json -o page\n"
                 "quantbench report x86 arm -o fleet\n"
                 "quantbench report history/*.json -o trend"},
    {"compare", "OLD NEW [FLAG...] [-- PROGRAM'S FLAG...]", 2, 64,
     .brief = "fail if a run or a build is worse than another",
     .summary = "Fails on a new rejection, a vanished case or a grown heap. OLD and NEW are result "
                "files or run folders, or else two builds, which are run in interleaved rounds and "
                "also fail on a significant slow-down.",
     .examples = "quantbench compare results/reference results/latest\n"
                 "quantbench compare old.json new.json --max-slowdown 10%\n"
                 "quantbench compare ../main/build build -- --types q4_k --threads 1"},
    {"inspect", "FILE [--json] [--check]", 1, 1,
     .brief = "list a model's metadata and tensors",
     .summary = "Lists a GGUF file's kind, metadata and tensors, and its size by type. FILE may be "
                "any shard of a set.",
     .examples = "quantbench inspect model.gguf\n"
                 "quantbench inspect model.gguf --check\n"
                 "quantbench inspect model.gguf --json | jq .floor_bytes"},
    {"dequantize", "IN.gguf OUT.gguf", 2, 2,
     .brief = "write a model again with every tensor as F32",
     .summary = "Writes a model again with every tensor as F32, and its metadata, in constant "
                "memory. IN may be any shard of a set. OUT appears whole or not at all.",
     .examples = "quantbench dequantize model-q4_k_m.gguf model-f32.gguf"},
    {"export-nbits", "IN.gguf OUT.safetensors [--integer-zero-points]", 2, 2,
     .brief = "write a model for ONNX Runtime's MatMulNBits",
     .summary = "Writes each 2-D quantized tensor as NAME.qweight, NAME.scales and "
                "NAME.zero_points, for ONNX Runtime's MatMulNBits and GatherBlockQuantized, and "
                "carries the rest over. Every value is checked against IN. OUT appears whole or "
                "not at all.",
     .examples = "quantbench export-nbits model-q4_0.gguf model.safetensors"},
    {"synth", "OUT.gguf [FLAG...]", 0, 1,
     .brief = "write a seeded synthetic model",
     .summary = "Writes a model with Qwen3-0.6B's tensors and seeded random weights.",
     .examples = "quantbench synth small.gguf\n"
                 "quantbench synth full.gguf --layers 28 --vocabulary 151669 --types q4_k_m\n"
                 "quantbench synth two.gguf --types q8_0,f16 --seed 7"},
    {0},
};
/* clang-format on */
