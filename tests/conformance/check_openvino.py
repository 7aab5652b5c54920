"""Usage: check_openvino.py QUANTBENCH

The worked example of docs/plugins.md: OpenVINO's raw bf16 result is rejected and diagnosed, and the
converted one passes, as do the f16 and f32 controls. numpy imitates what the CPU cannot run."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from programs import Row, verdict

EXAMPLES = Path("docs/examples")
Edits = dict[str, str]

CONVERTED = {"ov.Model([y]": 'ov.Model([ops.convert(y, "f32")]'}
IMITATION_CONVERTED = {"return y ": "return widen(y, kind) "}
# The input crosses the same boundary.
FED_BF16 = {
    "import sys": "import sys, ml_dtypes",
    "weights.k], ov.Type.f32)": "weights.k], ov.Type.bf16)",
    "infer([x])": "infer([x.astype(ml_dtypes.bfloat16)])",
}


def cpu_has_bf16() -> bool:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def measure(example: str, edits: Edits, types: str) -> tuple[int, dict[str, Row]]:
    """The exit status and each type's row, for an example with these lines changed."""
    source = (EXAMPLES / example).read_text()
    for old, new in edits.items():
        if source.count(old) != 1:
            sys.exit(f"{example} no longer has {old!r} once")
        source = source.replace(old, new)
    with tempfile.TemporaryDirectory() as folder:
        plugin = Path(folder, example)
        plugin.write_text(source)
        flags = f"--types={types} --shapes=1024x512 --tokens=64 --threads=1 --benchmark_dry_run --benchmark_format=json"
        done = subprocess.run(
            [sys.argv[1], "gemm", f"--backends={plugin}", *flags.split()],
            env={**os.environ, "QUANTBENCH_PYTHON": sys.executable},
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode > 1:
        sys.exit(done.stderr)
    return done.returncode, {
        row["type"]: row for row in json.loads(done.stdout)["benchmarks"]
    }


def check(example: str, way: str, edits: Edits, types: str) -> bool:
    """Only a raw BF16 row is wrong."""
    status, rows = measure(example, edits, types)
    is_raw = way != "converted" and "BF16" in types.split(",")
    right = status == is_raw
    for name in types.split(","):
        row = rows[name]
        finding = f"{example}, {way}, {name}: {row['gate']}"
        if is_raw and name == "BF16":
            diagnosis = row.get("diagnosis", "no diagnosis")
            has_time = row["real_time"] or any("second" in key for key in row)
            passed = (
                row["gate"] == "rejected"
                and not has_time
                and "bf16 bits read as f16" in diagnosis
            )
            right &= verdict(f"{finding} ({diagnosis})", passed)
        else:
            right &= verdict(finding, row["gate"] == "passed" and row["real_time"] > 0)
    return right


def main() -> None:
    real, imitation = "openvino_raw_bf16.py", "numpy_raw_bf16.py"
    cases: list[tuple[str, str, Edits, str]] = [
        (imitation, "raw", {}, "BF16,F16,F32"),
        (imitation, "converted", IMITATION_CONVERTED, "BF16,F16,F32"),
    ]
    if cpu_has_bf16():
        cases += [
            (real, "raw", {}, "BF16,F16,F32"),
            (real, "raw and fed bf16", FED_BF16, "BF16"),
            (real, "converted", CONVERTED, "BF16,F16,F32"),
        ]
    else:
        print(
            "This CPU has no bf16 instructions, so OpenVINO runs only the f32 control."
        )
        cases.append((real, "converted", CONVERTED, "F32"))
    results = [check(*case) for case in cases]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
