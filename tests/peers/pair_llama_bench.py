#!/usr/bin/env python3
"""Prints what `quantbench accelerate` gains in llama-bench. Both must be on the PATH.

Each side is one llama-bench, so that it fills its cache once. They take turns, test by test, and
are stopped in between. Plain llama.cpp counts with its best flash-attention setting in each cell.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

Rates = dict[str, list[float]]  # tokens a second in each round, by side


def measure(commands: dict[str, list[str]], tests: int) -> dict[str, Rates]:
    """By phase. A side prints a row after each test, and then waits a second before the next."""
    rates: dict[str, Rates] = defaultdict(lambda: defaultdict(list))
    sides: dict[str, subprocess.Popen[bytes]] = {}
    with ExitStack() as stack:
        for test in range(tests):
            for side, command in sorted(commands.items(), reverse=test % 2 == 1):
                if side not in sides:
                    sides[side] = subprocess.Popen(command, stdout=subprocess.PIPE)
                    stack.enter_context(sides[side])
                    stack.callback(sides[side].kill)
                process = sides[side]
                assert process.stdout
                process.send_signal(signal.SIGCONT)
                row = json.loads(
                    process.stdout.readline() or sys.exit(f"{side} failed")
                )
                process.send_signal(signal.SIGSTOP)
                if ("quantbench" in row["backends"]) != (side == "ours"):
                    sys.exit(f"{side} ran on {row['backends']}")
                rates["generation" if row["n_gen"] else "prompt"][side].append(
                    row["avg_ts"]
                )
    return rates


def summary(rates: Rates) -> str:
    medians = {side: statistics.median(found) for side, found in rates.items()}
    best = max(
        (side for side in rates if side != "ours"), key=lambda side: medians[side]
    )
    ratios = [ours / plain for ours, plain in zip(rates["ours"], rates[best])]
    speeds = ", ".join(f"{side} {median:.1f}" for side, median in medians.items())
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f}); {speeds}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--depths", default="0,4096")
    parser.add_argument(
        "--cache", default="f16", help="a quantized one needs --flash=on"
    )
    parser.add_argument(
        "--flash", default="on,off", help="the settings for plain llama.cpp"
    )
    parser.add_argument("--prompt", default="512")
    parser.add_argument("--generate", default="32")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--threads", default="2")
    given = parser.parse_args()
    flags = (
        f"-o jsonl -r 1 --delay 1 -t {given.threads} -ctk {given.cache} -ctv {given.cache}"
        + given.rounds * f" -p {given.prompt} -n {given.generate}"
    )
    for model in given.models:
        for depth in given.depths.split(","):
            bench = ["llama-bench", "-m", str(model), "-d", depth, *flags.split()]
            commands = {
                f"-fa {fa}": [*bench, "-fa", fa] for fa in given.flash.split(",")
            }
            commands["ours"] = ["quantbench", "accelerate", "--", *bench]
            for phase, rates in measure(commands, 2 * given.rounds).items():
                cell = f"{model.stem}, {given.cache} cache, depth {depth}, {phase}"
                print(f"{cell}: {summary(rates)}", flush=True)


if __name__ == "__main__":
    main()
