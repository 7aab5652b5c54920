"""Checks that each of our quantizers has an RMS error within 10% of ggml's.

Usage: check_quantizers.py CODECS.so LIBGGML_BASE.so TRAINED_F16.gguf
"""

import ctypes
import sys
from ctypes import c_int64, c_size_t, c_void_p

import gguf
import numpy as np
from numpy.typing import NDArray

TYPES = "F16 BF16 Q8_0 Q6_K Q5_K Q5_1 Q5_0 Q4_K Q4_1 Q4_0 Q3_K Q2_K IQ4_NL IQ4_XS MXFP4"
LIMIT = 1.10
ROW = 256


def inputs(trained: str) -> dict[str, NDArray[np.float32]]:
    random = np.random.default_rng(1)
    matrices = [t.data for t in gguf.GGUFReader(trained).tensors if t.data.ndim == 2]
    sets = {
        "gaussian": 0.05 * random.standard_normal(1 << 20),
        "heavy tails": 0.05 * random.standard_t(3, 1 << 20),
        "trained": np.concatenate([matrix.ravel()[: 32 * ROW] for matrix in matrices]),
    }
    return {
        name: values.astype(np.float32).reshape(-1, ROW)
        for name, values in sets.items()
    }


def rms_errors(
    ours: ctypes.CDLL, ggml: ctypes.CDLL, name: str, values: NDArray[np.float32]
) -> tuple[float, float]:
    """Our error and ggml's. The gguf package decodes both."""
    kind = gguf.GGMLQuantizationType[name]
    blocks = np.zeros(gguf.quant_shape_to_byte_shape(values.shape, kind), np.uint8)
    source, target = c_void_p(values.ctypes.data), c_void_p(blocks.ctypes.data)

    def error() -> float:
        return float(np.sqrt(np.mean((gguf.dequantize(blocks, kind) - values) ** 2)))

    ours.qb_quantize(
        c_void_p(ours.qb_type_by_id(int(kind))), source, c_size_t(values.size), target
    )
    our_error = error()
    ggml.ggml_quantize_chunk(
        int(kind), source, target, *map(c_int64, (0, *values.shape)), None
    )
    return our_error, error()


def main(codecs: str, libggml: str, trained: str) -> None:
    ours, ggml = ctypes.CDLL(codecs), ctypes.CDLL(libggml)
    ours.qb_type_by_id.restype = c_void_p
    sets = inputs(trained)
    print("RMS error of our quantizers / ggml's")
    print(" " * 8 + "".join(f"{label:>24}" for label in sets))
    failed = []
    for name in TYPES.split():
        pairs = [rms_errors(ours, ggml, name, values) for values in sets.values()]
        print(f"{name:8}" + "".join(f"{a:12.3e} /{b:10.3e}" for a, b in pairs))
        if not all(a <= LIMIT * b for a, b in pairs):
            failed.append(name)
    if failed:
        sys.exit(f"more than {LIMIT} times ggml's error: {', '.join(failed)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
