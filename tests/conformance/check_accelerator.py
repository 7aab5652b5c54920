"""Holds `quantbench accelerate` to llama.cpp's own tests and programs.

Usage: check_accelerator.py BUILD F16.gguf Q8_0.gguf Q4_K_M.gguf [CHECK...]

CHECKS names the checks; the default is all. The programs of both projects must be on the PATH.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from programs import run, server, verdict

BUILD, F16, Q8_0, Q4_K_M = (Path(path).resolve() for path in sys.argv[1:5])
MANUAL = Path(__file__).parents[2] / "docs"
OURS = ("quantbench", "accelerate", "--")
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
Side = tuple[str, ...]  # what goes before a command


def spoilt(fault: str) -> Side:
    """The control: our kernels, with a wrong `product` or `attention`."""
    return (
        "env",
        f"QUANTBENCH_BACKEND={BUILD}/tests/modest_backend.so",
        f"NATIVE={BUILD}/lib/quantbench/native.so",
        f"FAULT={fault}",
        *OURS,
    )


def report_of(*command: str | Path) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed, without colours."""
    done = subprocess.run(command, capture_output=True, check=False)
    text = (done.stdout + done.stderr).decode(errors="replace")
    return done.returncode == 0, re.sub(r"\x1b\[[\d;]*m", "", text)


def operation(name: str, fault: str, sample: str) -> bool:
    """A case that the backend takes runs on our kernels. As proof, a sample is run again with those
    spoilt, and must all fail."""
    command = ("test-backend-ops", "-b", "quantbench", "-o", name)
    succeeded, text = report_of(*OURS, *command)
    passed, declined = text.count("): OK"), text.count("): not supported")
    control = report_of(*spoilt(fault), *command, "-p", sample)[1]
    caught, missed = control.count("): FAIL"), control.count("): OK")
    print("".join(re.findall(r".*\): FAIL.*\n", text)), end="")
    finding = (
        f"{name}: {passed} cases ran and passed, and {declined} were declined; "
        f"with a wrong {fault}, {caught} of {caught + missed} fail"
    )
    return verdict(finding, succeeded and passed > caught > 0 == missed)


def products() -> list[bool]:
    names = ("MUL_MAT", "MUL_MAT_ID")
    return [operation(name, "product", "type_a=q5_1") for name in names]


def attention() -> list[bool]:
    return [operation("FLASH_ATTN_EXT", "attention", r"kv=\d{1,3},nb=[13],")]


def architectures() -> list[bool]:
    """It also tries our device as if it were a GPU, with the key-value cache in its buffer."""
    succeeded, text = report_of(*OURS, "test-llama-archs", "--seed", "1")
    passed = re.findall(r"^\|[^|]*\|([^|]*)\|[^|]*\| *OK", text, re.MULTILINE)
    ours = sum(device.strip().startswith("quantbench") for device in passed)
    finding = f"test-llama-archs: {len(passed)} runs pass, {ours} of them on our device"
    return [verdict(finding, succeeded and ours > 100)]


def logits() -> list[bool]:
    """In that test even the reference has our kernels, so its models meet plain llama.cpp here, with
    its limit. The driver prints whichever fused operation, such as flash attention, was given up."""
    run("test-llama-archs", "--seed", "1", "--out", FOLDER)
    ids = "\n".join(str(i * 37 % 128) for i in range(44)).encode()
    compared, attended, wrong = 0, 0, []
    for model in sorted(Path(FOLDER).glob("*.gguf")):
        command = (f"{BUILD}/conformance/llama_driver", "served", str(model))
        plain, ours = (
            subprocess.run(side + command, input=ids, capture_output=True, check=False)
            for side in ((), OURS)
        )
        if plain.returncode:  # it is an encoder, or needs another model
            continue
        wanted, got = (np.frombuffer(side.stdout, np.float32) for side in (plain, ours))
        compared += 1
        attended += b") and attention" in ours.stderr
        if not (
            len(got) == len(wanted)
            and np.sum((got - wanted) ** 2) <= 1e-4 * np.sum(wanted**2)
            and ours.stderr.count(b"disabled") == plain.stderr.count(b"disabled")
        ):
            wrong.append(model.stem)
    finding = (
        f"of {compared} models, {attended} with our attention, these differ: {wrong}"
    )
    return [verdict(finding, attended > 100 and not wrong)]


def quality() -> list[bool]:
    """The text is this manual, since the corpus is shorter than two contexts."""
    text = Path(FOLDER, "text.txt")
    text.write_bytes(b"".join(map(Path.read_bytes, sorted(MANUAL.glob("*.md")))))
    command = f"llama-perplexity -c 4096 --kl-divergence-base {FOLDER}/base.kl".split()
    run(*command, "-m", F16, "-f", text, "--chunks", "4")
    verdicts = []
    for cache in ("f16", "q8_0"):
        flags = ("-m", Q8_0, "--kl-divergence", "-ctk", cache, "-ctv", cache)
        plain, ours = (
            float(
                re.findall(rb"Mean\s+KLD:\s*([\d.]+)", run(*side, *command, *flags))[0]
            )
            for side in ((), OURS)
        )
        finding = (
            f"{cache} cache: KL divergence from F16 is {ours:.6f} against {plain:.6f}"
        )
        verdicts.append(verdict(finding, ours <= 1.05 * plain and ours != plain))
    return verdicts


def right_answers(command: Side, countries: list[str]) -> int:
    """Of a llama-server, with up to twelve questions at once."""
    with server([*command, "-c", "1024"]) as ask:

        def is_right(country: str) -> bool:
            prompt = f"The capital of {country} is"
            body = {"prompt": prompt, "n_predict": 8, "temperature": 0}
            return CAPITALS[country] in str(ask("completion", body))

        with ThreadPoolExecutor(len(countries)) as pool:
            return sum(pool.map(is_right, countries))


def slots() -> list[bool]:
    verdicts = []
    countries = 3 * list(CAPITALS)
    for cache in ("--kv-unified", "--no-kv-unified"):
        command = ("llama-server", "-m", str(Q8_0), "-np", "4", cache)
        right = right_answers(OURS + command, countries)
        controls = [
            right_answers(spoilt(fault) + command, countries[:1])
            for fault in ("product", "attention")
        ]
        finding = (
            f"llama-server {cache}: {right} of {len(countries)} answers on 4 slots are right, "
            f"and {sum(controls)} with a wrong product or attention"
        )
        verdicts.append(verdict(finding, right == len(countries) and not any(controls)))
    return verdicts


def memory() -> list[bool]:
    def peak_rss(side: Side, model: Path, mode: str) -> float:
        out = Path(FOLDER, "profile.json")
        bench = f"llama-bench -p 64 -n 4 -r 1 --no-warmup --load-mode {mode} -m".split()
        profile = ("quantbench", "profile", "-m", model, f"--benchmark_out={out}", "--")
        run(*profile, *side, *bench, model)
        row = json.loads(out.read_bytes())["benchmarks"][0]
        return float(row["peak_rss_bytes"]) / 2**20

    verdicts = []
    for model in (Q8_0, Q4_K_M):
        for mode in ("none", "mmap", "mlock", "mmap+mlock"):
            plain, ours = peak_rss((), model, mode), peak_rss(OURS, model, mode)
            finding = f"{model.stem}, {mode}: a peak RSS of {ours:.0f} MiB against {plain:.0f}"
            verdicts.append(verdict(finding, ours <= 1.05 * plain))
    return verdicts


def cap() -> list[bool]:
    """It is on memory that no file backs, which the system cannot take back, and needs no root."""
    limit = F16.stat().st_size * 3 // 4
    command = ("prlimit", f"--data={limit}", *OURS, "llama-server", "-m", str(F16))
    right = right_answers((*command, "-np", "1", "-ub", "32"), list(CAPITALS))
    finding = (
        f"in 3/4 of the model's size, {right} of {len(CAPITALS)} answers are right"
    )
    return [verdict(finding, right == len(CAPITALS))]


def packaged() -> list[bool]:
    """conda-forge's, under this build and under an installed copy of it."""
    packages = BUILD / "conformance/packaged"
    prompt = "The capital of France is"
    script = (
        f"import llama_cpp; model = llama_cpp.Llama({str(Q8_0)!r}, flash_attn=True);"
        f"print(model({prompt!r}, temperature=0)['choices'][0]['text'])"
    )
    commands = (
        (packages / "llama.cpp/bin/llama-completion", "-m", Q8_0, "-p", prompt)
        + ("-n", "8", "--temp", "0", "-c", "256", "-no-cnv"),
        (packages / "llama-cpp-python/bin/python", "-c", script),
    )
    verdicts = []
    for prefix in (BUILD, BUILD / "installed"):
        for command in commands:
            succeeded, text = report_of(prefix / "bin/quantbench", *OURS[1:], *command)
            said = re.findall(r"quantbench: (.*)", text)
            is_ours = len(said) == 1 and ") and attention" in said[0]
            finding = f"{Path(command[0]).name} under {prefix.name}: {said}"
            verdicts.append(verdict(finding, succeeded and is_ours and "Paris" in text))
    return verdicts


CHECKS = (
    packaged,
    slots,
    memory,
    cap,
    products,
    attention,
    architectures,
    logits,
    quality,
)

if __name__ == "__main__":
    by_name = {check.__name__: check for check in CHECKS}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as FOLDER:
        findings = [ok for name in sys.argv[5:] or by_name for ok in by_name[name]()]
    sys.exit(not all(findings))
