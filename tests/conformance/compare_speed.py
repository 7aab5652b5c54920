"""Times whole passes of quantbench-model and of llama.cpp, in alternating rounds.

Usage: compare_speed.py QUANTBENCH_MODEL LLAMA_DRIVER THREADS ROUNDS MODEL.gguf...
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

PHASES = ("prompt", "generation")


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def time_ours(program: str, model: str, threads: str) -> dict[str, float]:
    flags = "--configs as-stored --resident all --quality-tokens 2 --min-cosine 0"
    flags += " --benchmark_repetitions=1 --benchmark_min_time=0.3s --tokens 512,1"
    command = [program, "--model", model, "--threads", threads, *flags.split()]
    rows = json.loads(output_of(*command, "--benchmark_format=json"))["benchmarks"]
    return {row["phase"]: row["tokens_per_second"] for row in rows}


def time_theirs(driver: str, model: str, threads: str) -> dict[str, float]:
    """For each phase, the better of flash attention on and off."""
    lines = [output_of(driver, "speed", model, threads, x) for x in ("on", "off")]
    return {
        phase: max(float(line.split()[i]) for line in lines)
        for i, phase in enumerate(PHASES)
    }


def main(program: str, driver: str, threads: str, rounds: str, *models: str) -> None:
    print(f"Tokens a second on {threads} threads, medians of {rounds} rounds")
    for model in models:
        pairs = [
            (time_ours(program, model, threads), time_theirs(driver, model, threads))
            for _ in range(int(rounds))
        ]
        for phase in PHASES:
            ratios = [ours[phase] / theirs[phase] for ours, theirs in pairs]
            print(
                f"{Path(model).name}, {phase}:",
                f"quantbench {median(ours[phase] for ours, _ in pairs):.1f},",
                f"llama.cpp {median(theirs[phase] for _, theirs in pairs):.1f},",
                f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
