"""Checks that `quantbench dequantize` gives the gguf package's bits, and keeps the metadata.

Usage: check_dequantize.py QUANTBENCH MODEL.gguf...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np


def metadata(model: gguf.GGUFReader) -> dict[str, bytes]:
    return {
        key: b"".join(part.tobytes() for part in field.parts)
        for key, field in model.fields.items()
        if key != "general.file_type"
    }


def check(path: Path, decoded_path: Path) -> None:
    source, decoded = gguf.GGUFReader(path), gguf.GGUFReader(decoded_path)
    if metadata(source) != metadata(decoded):
        sys.exit(f"{path}: the metadata changed")
    for stored, ours in zip(source.tensors, decoded.tensors, strict=True):
        expected = gguf.dequantize(stored.data, stored.tensor_type)
        if ours.name != stored.name or not np.array_equal(
            ours.data.view(np.uint32), expected.view(np.uint32)
        ):
            sys.exit(f"{path}: {stored.name} ({stored.tensor_type.name}) differs")
    types = ", ".join(sorted({tensor.tensor_type.name for tensor in source.tensors}))
    print(f"{path.name}: {len(source.tensors)} tensors ({types}) match bit for bit")


def main(quantbench: str, *models: str) -> None:
    for path in map(Path, models):
        with tempfile.TemporaryDirectory(dir=path.parent) as directory:
            decoded_path = Path(directory) / "f32.gguf"
            subprocess.run([quantbench, "dequantize", path, decoded_path], check=True)
            check(path, decoded_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
