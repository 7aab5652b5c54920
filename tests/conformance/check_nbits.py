"""Runs what `quantbench export-nbits` writes through ONNX Runtime, and compares it with the GGUF.

Usage: check_nbits.py QUANTBENCH [MODEL.gguf...]

Every type is tried at odd and even block counts, and then the models. Expected values come from the
gguf package or, for the types that it lacks, from their definitions below.
"""

import os
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

# Its official builds otherwise report their use, from the moment of import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import gguf
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from safetensors import safe_open

Array: TypeAlias = NDArray[Any]
Type = gguf.GGMLQuantizationType

LOSSLESS = {"Q4_0", "Q5_0", "Q8_0", "Q6_K", "IQ4_NL", "Q1_0", "Q1_0_TENCENT"}
AFFINE = {"Q4_1", "Q4_K"}
REQUANTIZED = {"Q5_1", "Q2_K", "Q3_K", "Q5_K", "IQ4_XS", "IQ2_XS", "TQ2_0"}
Q1_0_ID = 41
Q1_0_SIZES = {"Q1_0": (128, 18), "Q1_0_TENCENT": (512, 130)}
ROWS = 7

random = np.random.default_rng(1)


@dataclass
class Stored:
    name: str
    kind: str
    data: Array  # [rows, bytes] if it is packed

    def values(self) -> Array:
        if self.kind not in Q1_0_SIZES:
            return np.asarray(gguf.dequantize(self.data, Type[self.kind]))
        blocks = self.data.reshape(-1, Q1_0_SIZES[self.kind][1])
        scales = blocks[:, :2].copy().view(np.float16).astype(np.float32)
        bits = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little").astype(np.int8)
        if self.kind == "Q1_0":
            levels = 2 * bits - 1
        else:
            levels = 2 * bits[:, 0::2] + 4 * bits[:, 1::2] - 3
        return np.asarray(scales * levels).reshape(len(self.data), -1)


def sizes(kind: str) -> tuple[int, int]:
    return Q1_0_SIZES.get(kind) or gguf.GGML_QUANT_SIZES[Type[kind]]


def random_tensor(name: str, kind: str, blocks: int) -> Stored:
    """Random bytes, keeping the blocks whose values are of a moderate size."""
    pool = random.integers(0, 256, (100 * ROWS * blocks, sizes(kind)[1]), np.uint8)
    with np.errstate(all="ignore"):
        largest = np.abs(Stored(name, kind, pool).values()).max(axis=1)
    kept = pool[(largest > 0.01) & (largest < 100)][: ROWS * blocks]
    if kind in AFFINE:
        kept[1, :2] = 0  # with a scale of zero, no zero point gives the minimum
    return Stored(name, kind, kept.reshape(ROWS, -1))


def write_gguf(path: Path, tensors: list[Stored]) -> None:
    header, payload = struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), 0), b""
    for tensor in tensors:
        name, (elements, size) = tensor.name.encode(), sizes(tensor.kind)
        n, k = len(tensor.data), tensor.data.shape[1] // size * elements
        kind = Q1_0_ID if tensor.kind in Q1_0_SIZES else Type[tensor.kind]
        header += struct.pack("<Q", len(name)) + name
        header += struct.pack("<IQQIQ", 2, k, n, kind, len(payload))
        payload += tensor.data.tobytes() + bytes(-tensor.data.size % 32)
    path.write_bytes(header + bytes(-len(header) % 32) + payload)


def run(operator: str, inputs: dict[str, Array], fed: str, **attributes: int) -> Array:
    """One node, of whose inputs all but `fed` are constants."""
    helper = onnx.helper
    kind = helper.np_dtype_to_tensor_dtype(inputs[fed].dtype)
    node = helper.make_node(operator, list(inputs), ["y"], domain="com.microsoft")
    node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    graph = helper.make_graph(
        [node],
        operator,
        [helper.make_tensor_value_info(fed, kind, inputs[fed].shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(v, k) for k, v in inputs.items() if k != fed],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.asarray(session.run(None, {fed: inputs[fed]})[0])


def require(holds: object, tensor: Stored, what: str) -> None:
    if not holds:
        sys.exit(f"{tensor.name} ({tensor.kind}): {what}")


def check_repacked(tensor: Stored, file: Any, integer: bool) -> str:
    """Returns the operators that ran."""
    notes = {
        key: file.metadata()[f"{tensor.name}.{key}"]
        for key in ("bits", "block_size", "lossless", "max_error")
    }
    codes, scales, zeros = (
        file.get_tensor(f"{tensor.name}.{part}")
        for part in ("qweight", "scales", "zero_points")
    )
    form = {"bits": int(notes["bits"]), "block_size": int(notes["block_size"])}
    w = tensor.values().astype(np.float64)
    n, k = w.shape
    affine = tensor.kind in AFFINE and not integer and "embd" not in tensor.name
    lossless, error = tensor.kind in LOSSLESS, float(notes["max_error"]) * 1.00001
    allowed = 0 if lossless else np.abs(w).max() * (1e-6 if affine else 1 / 253)
    require(notes["lossless"] == str(lossless).lower(), tensor, "wrongly marked")
    require(error <= allowed, tensor, f"an error of {error} is above {allowed}")
    require((zeros.dtype == np.float32) == affine, tensor, "wrong zero point type")

    # Each row of the identity reads one column of weights, and one token takes another kernel.
    columns = np.arange(k) if n == ROWS else random.choice(k, 8)
    for x in np.eye(k)[columns], random.standard_normal((1, k)):
        x = x.astype(np.float32)
        inputs = {"x": x, "codes": codes, "scales": scales, "zeros": zeros}
        y = run("MatMulNBits", inputs, "x", K=k, N=n, **form)
        bound = np.abs(x).sum(axis=1, keepdims=True) * (error + 1e-6 * np.abs(w).max())
        require((np.abs(y - x @ w.T) <= bound).all(), tensor, "MatMulNBits differs")
    if affine:
        return "MatMulNBits"

    ids = random.permutation(n)
    inputs = {"codes": codes.reshape(n, -1), "ids": ids, "scales": scales}
    inputs["zeros"] = zeros
    rows = run("GatherBlockQuantized", inputs, "ids", quantize_axis=1, **form)
    found = np.abs(rows - w[ids]).max()
    require(error / 1.0001 <= found <= error, tensor, f"Gather is off by {found}")
    return "both operators"


def check(quantbench: str, path: Path, tensors: list[Stored], integer: bool) -> None:
    flags = ["--integer-zero-points"] * integer
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        exported = Path(directory) / "nbits.safetensors"
        command = [quantbench, "export-nbits", str(path), str(exported), *flags]
        if (
            done := subprocess.run(command, capture_output=True, check=False)
        ).returncode:
            sys.exit(done.stderr.decode())
        with safe_open(exported, "numpy") as file:
            for tensor in tensors:
                if sizes(tensor.kind)[0] > 1:
                    tally[f"through {check_repacked(tensor, file, integer)}"] += 1
                else:
                    same = np.array_equal(file.get_tensor(tensor.name), tensor.data)
                    require(same, tensor, "it was not carried over")
                    tally["carried over"] += 1
    counts = ", ".join(f"{count} {what}" for what, count in tally.items())
    print(f"{' '.join([path.name, *flags])}: {counts}")


def main(quantbench: str, *models: str) -> None:
    print(f"ONNX Runtime {onnxruntime.__version__}")
    with tempfile.TemporaryDirectory() as directory:
        for kind in sorted(LOSSLESS | AFFINE | REQUANTIZED):
            path = Path(directory) / f"{kind}.gguf"
            tensors = [random_tensor(f"w{count}", kind, count) for count in range(1, 6)]
            tensors.append(random_tensor("token_embd.weight", kind, 3))
            write_gguf(path, tensors)
            for integer in {False, kind in AFFINE}:
                check(quantbench, path, tensors, integer)
    for path in map(Path, models):
        stored = gguf.GGUFReader(path).tensors
        tensors = [Stored(t.name, t.tensor_type.name, t.data) for t in stored]
        check(quantbench, path, tensors, False)


if __name__ == "__main__":
    main(*sys.argv[1:])
