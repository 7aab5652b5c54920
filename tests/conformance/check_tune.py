"""Pastes what `quantbench tune` prints into the real llama.cpp, and holds it to its promise.

Usage: check_tune.py FOLDER_OF_MODELS [CHECK...]

CHECKS names the checks; the default is all. The programs of both projects must be on the PATH, and
the machine quiet.
"""

import itertools
import json
import random
import re
import shlex
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from programs import Row, run, server, verdict

MODELS = Path(sys.argv[1]).resolve()
SMALL = MODELS / "smollm2-135m-f16.gguf"
GRID_ROUNDS = 40  # a round is off by 10%, and the best of a dozen must be told to 2%
Ask = Callable[[str, Row], Any]


def tune(model: Path, flags: str) -> tuple[Row, Row, str]:
    """The advised row with its median speed, the baseline's, and the command that was printed."""
    start = time.monotonic()
    printed = run(
        "quantbench", "tune", "-m", model, "-o", FOLDER, *flags.split()
    ).decode()
    print(f"{model.name} {flags}: {time.monotonic() - start:.0f} s", flush=True)
    rows = json.loads(Path(FOLDER, "tune.json").read_bytes())["benchmarks"]
    medians = [row for row in rows if row.get("aggregate_name") == "median"]
    best, stock = (
        next(r for r in medians if r.get(key)) for key in ("recommended", "baseline")
    )
    command = re.findall(
        r"^ +(\S* ?(?:accelerate|\S*llama-server) .*)",
        printed.replace("\\\n", ""),
        re.MULTILINE,
    )[0]
    return best, stock, command


def is_served(ask: Ask, row: Row, number: int) -> bool:
    """A request as large as the workload's, and unlike those before it."""
    if not row["answer_tokens"]:
        words = f"{number % 10} " + "cat " * (row["tokens"] - 7)
        return bool(ask("rerank", {"query": "A cat?", "documents": [words]}))
    ids = [1000 + 7 * (number % 4000) + i % 97 for i in range(row["tokens"])]
    body = {"prompt": ids, "n_predict": row["answer_tokens"], "ignore_eos": True}
    return bool(
        (ask("completion", body) or {}).get("tokens_predicted") == row["answer_tokens"]
    )


NUMBERS = itertools.count()


def requests_a_minute(ask: Ask, row: Row, each: int) -> float:
    """With a client for every slot, that sends so many. 0 if any fails."""

    def client(_: int) -> bool:
        return all(is_served(ask, row, next(NUMBERS)) for _ in range(each))

    start = time.monotonic()
    with ThreadPoolExecutor(row["slots"]) as pool:
        are_served = all(pool.map(client, range(row["slots"])))
    return float(are_served * 60 * each * row["slots"] / (time.monotonic() - start))


@contextmanager
def started(command: str, row: Row, peaks: list[int] | None = None) -> Iterator[Ask]:
    with server(shlex.split(command), peaks) as ask:
        is_served(
            ask, row | {"tokens": 16, "answer_tokens": min(row["answer_tokens"], 2)}, 0
        )
        yield ask


def made(row: Row, folder: str) -> Path:
    """The row's file, by its own command."""
    *words, source, target, form = shlex.split(row["convert_command"])
    words = [f"{FOLDER}/{word}" if word.endswith(".gguf") else word for word in words]
    run(*words, MODELS / source, Path(folder, target), form)
    return Path(folder, target)


def is_reproduced(row: Row) -> bool:
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        ours, theirs = (
            gguf.GGUFReader(f).tensors
            for f in (Path(FOLDER, row["file"]), made(row, folder))
        )
        is_same = all(
            np.array_equal(a.data, b.data) for a, b in zip(ours, theirs, strict=True)
        )
    return verdict(f"  {row['convert_command']} gives the same tensors", is_same)


def served_rate(best: Row, command: str, each: int, verdicts: list[bool]) -> float:
    """Adds a verdict on all that was promised but the rate."""
    peaks: list[int] = []
    with started(command, best, peaks) as ask:
        rates = [requests_a_minute(ask, best, each) for _ in range(3)]
    peak, room = peaks[0] / 2**20, best.get("fit_in_bytes", np.inf) / 2**20
    expected = best["peak_rss_bytes"] / 2**20
    verdicts += [
        verdict(f"  {' '.join(command.split())}", all(rates)),
        verdict(
            f"  a peak of {peak:.1f} MiB, of {expected:.1f} promised and {room:.1f} allowed",
            peak <= room and abs(peak / expected - 1) <= 0.05,
        ),
        best["is_the_file"] or is_reproduced(best),
    ]
    return statistics.median(rates)


def beats_baseline(best: Row, rate: float, stock: Row) -> bool:
    peaks: list[int] = []
    plain = stock["serve_command"].replace(stock["file"], str(made(stock, FOLDER)))
    with started(plain, stock, peaks) as ask:
        theirs = requests_a_minute(ask, stock, 1)
    return verdict(
        f"  {rate / theirs:.2f}x the baseline's {theirs:.2f} ({stock['requests_per_minute']:.2f} "
        f"promised; {peaks[0] / 2**20:.1f} MiB of {stock['peak_rss_bytes'] / 2**20:.1f}), "
        f"at a KL of {best['kl_divergence']:.4f} against {stock['kl_divergence']:.4f}",
        rate >= 2.2 * theirs and best["kl_divergence"] <= stock["kl_divergence"],
    )


def keeps_promise(
    model: Path, flags: str, runs: int, each: int = 1, with_baseline: bool = False
) -> list[bool]:
    """A shared host changes its pace from one minute to the next. So searches and servers take
    turns, and the rate is judged by the median of those pairs."""
    verdicts: list[bool] = []
    shares = []
    for _ in range(runs):
        best, stock, command = tune(model, flags)
        rate, promised = (
            served_rate(best, command, each, verdicts),
            best["requests_per_minute"],
        )
        shares.append(rate / promised)
        print(f"  {rate:.1f} requests a minute, of {promised:.1f} promised", flush=True)
        if with_baseline:
            verdicts.append(beats_baseline(best, rate, stock))
        for file in Path(FOLDER).glob("*.gguf"):
            file.unlink()
    share = statistics.median(shares)
    finding = (
        f"{share:.3f} of the promised rate, from {min(shares):.3f} to {max(shares):.3f}"
    )
    return [*verdicts, verdict(finding, abs(share - 1) <= 0.1)]


def example() -> list[bool]:
    flags = "--prompt 2000 --answer 200 --slots 4 --fit-in 400MB"
    return keeps_promise(SMALL, flags, runs=3, with_baseline=True)


def chat() -> list[bool]:
    return keeps_promise(MODELS / "smollm2-360m-f16.gguf", "", runs=3, each=4)


def reranker() -> list[bool]:
    flags = "--prompt 256 --slots 4"
    return keeps_promise(MODELS / "reranker-f16.gguf", flags, runs=7, each=100)


def grid() -> list[bool]:
    """Every point of it is a real server, and they take turns. All are accurate enough."""
    flags = (
        "--prompt 256 --answer 32 --slots 2 --configs q8_0,q4_0 --max-kl 1 --threads 2"
    )
    answers = [tune(SMALL, flags) for _ in range(5)]
    best, stock, _ = answers[-1]
    advised = Counter(" ".join(command.split()) for *_, command in answers)
    commands = {command: command for command in advised}
    for form in ("Q8_0", "Q4_K_M", "Q4_0"):
        file = made(
            stock
            | {"convert_command": f"llama-quantize {SMALL.name} {form}.gguf {form}"},
            FOLDER,
        )
        for cache, ubatch in itertools.product(("f16", "q8_0"), (128, 512)):
            commands[f"{form}, {cache} cache, -ub {ubatch}"] = (
                f"quantbench accelerate -- llama-server -m {file} -c 1024 -np 2 --cache-ram 0 "
                f"-ub {ubatch} -ctk {cache} -ctv {cache} -t 2"
            )
    with ExitStack() as stack:
        asks = {
            name: stack.enter_context(started(c, best)) for name, c in commands.items()
        }
        rounds = [
            {
                name: requests_a_minute(asks[name], best, 1)
                for name in random.sample(list(asks), len(asks))
            }
            for _ in range(GRID_ROUNDS)
        ]
    rates = {name: statistics.geometric_mean(r[name] for r in rounds) for name in asks}
    fastest = max(rates, key=lambda name: rates[name])
    return [
        verdict(f"  five runs give {len(advised)} answer(s)", len(advised) == 1),
        *(
            verdict(
                f"  {count} for {command}: {rates[command] / rates[fastest]:.3f} "
                f"of the speed of the best ({fastest})",
                rates[command] >= 0.95 * rates[fastest],
            )
            for command, count in advised.items()
        ),
    ]


CHECKS = (example, chat, reranker, grid)

if __name__ == "__main__":
    by_name = {check.__name__: check for check in CHECKS}
    findings = []
    for name in sys.argv[2:] or by_name:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as FOLDER:
            findings += by_name[name]()
    sys.exit(not all(findings))
