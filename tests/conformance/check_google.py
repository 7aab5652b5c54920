"""Checks libbench against Google Benchmark: its JSON field by field, and Google's compare.py.

Usage: check_google.py OUR_TWIN GOOGLE_TWIN COMPARE_PY BIN_FOLDER
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Written by releases after 1.7, so an older library lacks them.
NEWER_CONTEXT = {"aslr_enabled", "library_version", "json_schema_version"}
# Left out when unknown, where 1.7 writes false.
OPTIONAL_CONTEXT = {"cpu_scaling_enabled"}
SAME_CONTEXT = ["host_name", "num_cpus", "caches"]

SMALL_RUNS = {
    "gemm": "--backends=native --types=q8_0 --shapes=64x256 --tokens=4 --threads=1",
    "load": "--backends=native --model=tests/data/ordinary/plain.gguf --threads=1",
    "model": "--configs=int8 --layers=1 --tokens=2 --quality-tokens=2 --threads=1",
}
SHORT = ["--benchmark_min_time=2x", "--benchmark_repetitions=3"]


def require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {problem}")


def output_of(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    # The twins have a failing case, which for libbench is status 1.
    fine = done.returncode == 0 or (done.returncode == 1 and "twin" in str(words[0]))
    require(fine, f"{words} gave status {done.returncode}:\n{done.stderr}")
    return done.stdout


def check_context(ours: Row, theirs: Row) -> None:
    ignored = NEWER_CONTEXT | OPTIONAL_CONTEXT
    keys = [[key for key in side if key not in ignored] for side in (ours, theirs)]
    require(keys[0] == keys[1], f"context keys differ: {keys}")
    for key in keys[0]:
        require(type(ours[key]) is type(theirs[key]), f"context {key} has another type")
    for key in SAME_CONTEXT:
        require(ours[key] == theirs[key], f"{key}: {ours[key]} against {theirs[key]}")


def check_row(ours: Row, theirs: Row) -> int:
    name = theirs["name"]
    if theirs.get("error_occurred"):
        theirs = {**theirs, "name": name + "/REJECTED"}  # our one departure
    require(list(ours) == list(theirs), f"{name}: {list(ours)} against {list(theirs)}")
    for key, wanted in theirs.items():
        value = ours[key]
        if key == "cpu_time" or (key == "real_time" and name.startswith("spin")):
            same = isinstance(value, float) and value >= 0  # read from a clock
        elif isinstance(wanted, float):
            same = math.isclose(value, wanted, rel_tol=1e-9, abs_tol=1e-6)
        else:
            same = type(value) is type(wanted) and value == wanted
        require(same, f"{name}: {key} is {value!r}, but Google's is {wanted!r}")
    return len(theirs)


def check_twins(*twins: str) -> None:
    ours, theirs = (json.loads(output_of(t, "--benchmark_format=json")) for t in twins)
    check_context(ours["context"], theirs["context"])
    rows = list(zip(ours["benchmarks"], theirs["benchmarks"], strict=True))
    fields = sum(check_row(*pair) for pair in rows)
    print(f"libbench matches Google Benchmark in {fields} fields of {len(rows)} rows")


def changes(compare: str, folder: Path, *words: str | Path) -> dict[str, float]:
    """compare.py's relative change in real time, by name."""
    dump = folder / "changes.json"
    output_of(sys.executable, compare, "--dump_to_json", dump, *words)
    rows = json.loads(dump.read_text())
    return {row["name"]: row["measurements"][0]["time"] for row in rows}


def check_compare(compare: str, programs: Path, folder: Path) -> None:
    for name, flags in SMALL_RUNS.items():
        program = programs / f"quantbench-{name}"
        words = [*flags.split(), *SHORT]
        found = changes(compare, folder, "benchmarks", program, program, *words)
        require(any(n.startswith(name) for n in found), f"no {name} row was paired")
        require(all(map(math.isfinite, found.values())), f"not finite: {found}")
        print(f"compare.py runs quantbench-{name} and pairs {len(found)} rows")

    old, new = folder / "old.json", folder / "new.json"
    words = [*SMALL_RUNS["gemm"].split(), *SHORT, f"--benchmark_out={old}"]
    output_of(programs / "quantbench-gemm", *words)
    results = json.loads(old.read_text())
    for row in results["benchmarks"]:
        row["real_time"] *= 2
    new.write_text(json.dumps(results))
    found = changes(compare, folder, "benchmarks", old, new)
    require(math.isclose(found["OVERALL_GEOMEAN"], 1), f"doubled times gave {found}")
    found = changes(compare, folder, "filters", old, "act:int8", "act:f16")
    require(len(found) > 1, "`filters` paired no row")
    print("compare.py reads stored results, and sees doubled times as +100%")


def check_rejection(compare: str, twin: str, folder: Path) -> None:
    """A case that passed and is now rejected must not look 100% faster."""
    old, new = folder / "old.json", folder / "new.json"
    output_of(twin, f"--benchmark_out={new}")
    results = json.loads(new.read_text())
    results["benchmarks"][-1].update(name="fail", real_time=1.0, cpu_time=1.0)
    old.write_text(json.dumps(results))
    found = changes(compare, folder, "benchmarks", old, new)
    require(len(found) > 1 and -1 not in found.values(), f"a false gain: {found}")
    print("compare.py shows no gain for a rejected case")


def main() -> None:
    our_twin, google_twin, compare, programs = sys.argv[1:]
    check_twins(our_twin, google_twin)
    with tempfile.TemporaryDirectory() as folder:
        check_compare(compare, Path(programs), Path(folder))
        check_rejection(compare, our_twin, Path(folder))


if __name__ == "__main__":
    main()
