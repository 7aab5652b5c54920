"""Holds what `quantbench model` says of llama.cpp against llama.cpp's own programs.

Usage: check_runtime.py TEXT MODEL.gguf...

TEXT is the built-in one. The programs of both projects must be on the PATH, and the machine quiet.
"""

import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import Row, run, run_in_llama, server, verdict

TOLERANCE, ROUNDS = 0.1, 7
THREADS = str(len(os.sched_getaffinity(0)))
CLIENTS, ANSWER = 5, 200


def agree(what: str, ours: float, theirs: float) -> bool:
    return verdict(
        f"  {what}: {ours:.5g} against {theirs:.5g}",
        abs(ours / theirs - 1) <= TOLERANCE,
    )


def request(row: Row, client: int) -> tuple[str, Row]:
    """As large as the row's work, and unlike any other client's."""
    ids = [1000 + 7 * client + i % 97 for i in range(row["tokens"])]
    if row["phase"] == "prompt":
        return "completion", {"prompt": ids, "n_predict": ANSWER, "ignore_eos": True}
    words = "cat " * (row["tokens"] - 12 - client)
    if row["phase"] == "embedding":
        return "embedding", {"content": words}
    return "rerank", {"query": "A cat?", "documents": [words, "A tax."]}


def serves(command: str, row: Row) -> list[bool]:
    """Starts the server as it was printed, and has several clients ask it at once."""
    peaks: list[int] = []
    with (
        server(shlex.split(command), peaks) as ask,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        answers = list(pool.map(lambda i: ask(*request(row, i)), range(CLIENTS)))
    peak, promised = peaks[0] / 2**20, row["server_rss_bytes"] / 2**20
    is_whole = row["phase"] != "prompt" or all(
        answer and answer["tokens_predicted"] == ANSWER for answer in answers
    )
    return [
        verdict(f"  {command}", all(answers) and is_whole),
        verdict(
            f"  its peak is {peak:.0f} MiB, of {promised:.0f} promised",
            0.75 * promised <= peak <= promised,
        ),
    ]


def llama_bench(file: Path, row: Row) -> tuple[float, int]:
    """Tokens a second, and the peak of the program's RSS."""
    flags = {"generation": "-p 0 -n 128 -r 1", "prompt": "-p 512 -n 0 -r 3"}.get(
        row["phase"], "-p 512 -n 0 -embd 1 -r 9"
    )
    flash = "auto" if row["flash_attention"] else "off"
    command = [
        "llama-bench",
        "-m",
        str(file),
        "-t",
        THREADS,
        "-fa",
        flash,
        "-o",
        "json",
    ]
    with subprocess.Popen(
        [*command, *flags.split()], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as bench:
        assert bench.stdout
        rates = json.load(bench.stdout)[0]["samples_ts"]
        return statistics.median(rates), os.wait4(bench.pid, 0)[2].ru_maxrss * 1024


def check_speed(file: Path) -> list[bool]:
    """In turns, so that both meet the same machine. The median of the rounds' ratios decides."""
    flags = f"--configs=as-stored --quality-tokens=8 --threads={THREADS} --benchmark_repetitions=3"
    rounds: dict[str, list[tuple[float, float, float, float]]] = {}
    for _ in range(ROUNDS):
        rows, _ = run_in_llama(file, flags)
        for phase in dict.fromkeys(row["phase"] for row in rows):
            own = [row for row in rows if row["phase"] == phase]
            rate = statistics.median(row["tokens_per_second"] for row in own)
            figures = (rate, own[0]["peak_rss_bytes"], *llama_bench(file, own[0]))
            rounds.setdefault(phase, []).append(figures)
    verdicts = []
    for phase, found in rounds.items():
        rate, memory, their_rate, their_memory = sorted(
            found, key=lambda figures: figures[0] / figures[2]
        )[ROUNDS // 2]
        verdicts.append(agree(f"{phase}, tokens/s", rate, their_rate))
        verdicts.append(agree(f"{phase}, MiB", memory / 2**20, their_memory / 2**20))
    return verdicts


def check_quality(model: Path, file: Path, text: Path, row: Row) -> list[bool]:
    command: list[str | Path] = ["llama-perplexity", "--kl-divergence-base", "base.kl"]
    run(*command, "-m", model, "-f", text)
    output = run(*command, "-m", file, "--kl-divergence").decode()
    return [
        agree(key, row[key], float(re.findall(label + r"\s*:\s*([\d.]+)", output)[0]))
        for key, label in (
            ("kl_divergence", r"Mean\s+KLD"),
            ("perplexity", r"Mean PPL\(Q\)"),
        )
    ]


def check_model(model: Path, text: Path) -> list[bool]:
    rows, printed = run_in_llama(model, f"--threads={THREADS}")
    print(model.name, *re.findall(r"In llama.cpp, .*", printed), sep="\n  ")
    batches = {row["config"]: row for row in rows if row["phase"] != "generation"}
    phase = batches["int8"]["phase"]
    *conversion, serving = re.findall(
        r"^ +(llama-.*)", printed.replace("\\\n", ""), re.MULTILINE
    )
    Path(model.name).symlink_to(model)  # the commands in a result have base names
    for command in (*conversion, batches["int8"]["convert_command"]):
        run("sh", "-c", command)
    file = Path(f"{model.stem}-Q8_0.gguf")
    name = Path(shlex.split(serving)[2]).name
    advised = next(row for row in batches.values() if name in row["serve_command"])
    verdicts = [*serves(serving, advised), *check_speed(file)]
    if phase == "prompt":
        verdicts += check_quality(model, file, text, batches["int8"])
    if phase == "embedding":
        coarse = batches["q4_0"]
        finding = f"  Q4_0, of cosine {coarse['quality_cosine']:.4f}, does not qualify"
        verdicts.append(
            verdict(finding, coarse["quality_cosine"] < coarse["min_cosine"])
        )
    return verdicts


def main(*arguments: str) -> None:
    text, *models = (Path(argument).resolve() for argument in arguments)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chdir(folder)
        verdicts = [found for model in models for found in check_model(model, text)]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main(*sys.argv[1:])
