"""Holds `quantbench profile` against heaptrack: the same peak, and at most half of the added time.

Usage: check_heaptrack.py MODEL.gguf C_LOADER RUST_LOADER

quantbench and llama.cpp's programs must be on the PATH, and the machine quiet.
"""

import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from programs import run, verdict

ROUNDS = 5
# heaptrack prints five digits, and counts the 73 kB of the C++ runtime that it brings along.
TOLERANCE_BYTES = 100_000
# On one line, as heaptrack records nothing if an argument has a line break.
PYTHON_LOADER = (
    "import sys, gguf; file = gguf.GGUFReader(sys.argv[1]);"
    "tensors = [gguf.dequantize(t.data, t.tensor_type) for t in file.tensors]"
)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


def heaptrack_peak(recording: Path) -> float:
    summary = run("heaptrack_print", "-p0", "-a0", "-T0", recording).decode()
    number, unit = re.findall(r"peak heap memory consumption: ([\d.]+)(\w)", summary)[0]
    return float(number) * float(1000 ** "BKMG".index(unit))


def check(name: str, model: str, loader: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "profile.json")
        profilers = [
            ["quantbench", "profile", "-m", model, f"--benchmark_out={result}", "--"],
            ["heaptrack", "-o", f"{folder}/recording"],
        ]
        rounds = [
            [seconds(words + loader) for words in [[], *profilers]]
            for _ in range(ROUNDS)
        ]
        row = json.loads(result.read_bytes())["benchmarks"][0]
        their_peak = heaptrack_peak(next(Path(folder).glob("recording.*")))
    alone, ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    peak = row["malloc_peak_bytes"]  # heaptrack does not follow mmap()
    return verdict(
        f"{name}: {alone:.2f} s alone, {ours:.2f} s under ours and {theirs:.2f} s under heaptrack; "
        f"peaks of {peak / 1e6:.2f} and {their_peak / 1e6:.2f} MB; the heap was {row['heap']}",
        row["heap"] == "measured"
        and abs(peak - their_peak) <= TOLERANCE_BYTES
        and theirs - alone >= 2 * (ours - alone),
    )


def main(model: str, c_loader: str, rust_loader: str) -> bool:
    loaders = {
        "C": [c_loader, model, "blk.0.attn_q.weight"],
        "llama.cpp": [
            "llama-bench",
            "-m",
            model,
            "-t",
            "1",
            "-p",
            "0",
            "-n",
            "1",
            "-r",
            "1",
        ],
        "Python": [sys.executable, "-c", PYTHON_LOADER, model],
        "Rust": [rust_loader, model],
    }
    passed = [check(name, model, loader) for name, loader in loaders.items()]
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
