"""What the checks against llama.cpp share: running programs, and saying how it went."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def run(*command: str | Path, given: bytes = b"") -> bytes:
    """The standard output of a program that must succeed."""
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def run_in_llama(model: Path, flags: str) -> tuple[list[Row], str]:
    """The row of each round of `quantbench model`, passed or not, and what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "model.json")
        command = ["quantbench", "model", "--backends=llama.cpp", f"--model={model}"]
        done = subprocess.run(
            [*command, *flags.split(), f"--benchmark_out={out}"],
            capture_output=True,
            text=True,
            check=False,
        )
        if not out.exists():
            return [{"skip_message": done.stderr.strip()}], done.stdout
        rows = json.loads(out.read_bytes())["benchmarks"]
    return [row for row in rows if row["run_type"] == "iteration"], done.stdout


@contextmanager
def server(
    command: list[str], peaks: list[int] | None = None
) -> Iterator[Callable[[str, Row], Any]]:
    """Starts llama-server on a free port of this machine. Gives a function that posts to it, and
    returns None if half a minute brings no answer. Adds its peak RSS to `peaks`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path: str, body: Row) -> Any:
        url = f"http://127.0.0.1:{port}/{path}"
        for _ in range(120):
            try:
                return json.load(direct.open(url, json.dumps(body).encode(), 120))
            except OSError:
                time.sleep(0.25)
        return None

    with subprocess.Popen(
        command,
        env=os.environ | {"LLAMA_ARG_PORT": str(port)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield ask
            if peaks is not None:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks.append(1024 * int(status.split("VmHWM:")[1].split()[0]))
        finally:
            process.terminate()


def verdict(finding: str, passed: object) -> bool:
    print(f"{finding}, {'ok' if passed else 'FAILED'}", flush=True)
    return bool(passed)
