"""OpenVINO's MatMul on F32, F16, BF16 and Q8_0 weights. This file is also the peer `openvino`.

pip install --no-deps openvino numpy
quantbench check bench/backends/openvino_matmul.py
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or the import would report home
import openvino as ov
from openvino import opset13 as ops

version = f"OpenVINO {ov.__version__}"
core = ov.Core()
# Asking now also lets OpenVINO count the CPUs before the worker is confined to a few.
HAS_BF16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
HAS_VNNI = "vnni" in Path("/proc/cpuinfo").read_text()
ACTIVATIONS = {
    "BF16": "bf16" if HAS_BF16 else "f32",
    "Q8_0": "int8" if HAS_VNNI else "f32",
}
FLOATS = {"F32": ov.Type.f32, "F16": ov.Type.f16, "BF16": ov.Type.bf16}


def q8_0_as_f32(blocks: Any, n: int, k: int) -> Any:
    """The nodes that OpenVINO takes for compressed weights, and keeps as int8."""
    blocks = blocks.reshape(n, k // 32, 34)
    scales = blocks[:, :, :2].copy().view(np.float16).astype(np.float32)
    codes = ops.convert(ops.constant(blocks[:, :, 2:] ^ 0x80), "f32")
    zero = ops.convert(ops.constant(np.uint8(128)), "f32")
    return ops.reshape(ops.multiply(ops.subtract(codes, zero), scales), [n, k], False)


def floats_as_f32(blocks: Any, n: int, k: int, element: Any) -> Any:
    tensor = ov.Tensor(element, [n, k])
    tensor.data.view(np.uint8)[:] = blocks  # the bytes, since numpy has no bf16
    constant = ops.constant(tensor, shared_memory=True)
    return constant if element == ov.Type.f32 else ops.convert(constant, "f32")


class Layer:
    def __init__(self, weights: Any) -> None:
        n, k = weights.n, weights.k
        self.activations = ACTIVATIONS.get(weights.type, "f32")
        if weights.options.get("activations") == "f32":
            self.activations = "f32"
        w = (
            q8_0_as_f32(weights.blocks, n, k)
            if weights.type == "Q8_0"
            else floats_as_f32(weights.blocks, n, k, FLOATS[weights.type])
        )
        # The graph takes and gives f32, whatever it computes in.
        x = ops.parameter([-1, k], ov.Type.f32)
        self.model = ov.Model([ops.matmul(x, w, False, True)], [x])
        self.requests: dict[int, Any] = {}

    def request(self, threads: int) -> Any:
        """A model is compiled for a thread count, so that happens in the first call, a warm-up."""
        if threads not in self.requests:
            settings = {
                "INFERENCE_NUM_THREADS": threads,
                "ENABLE_CPU_PINNING": False,  # it might choose other cores than the worker has
                "INFERENCE_PRECISION_HINT": "bf16"
                if self.activations == "bf16"
                else "f32",
                "DYNAMIC_QUANTIZATION_GROUP_SIZE": 32
                if self.activations == "int8"
                else 0,
            }
            compiled = core.compile_model(self.model, "CPU", settings)
            self.requests[threads] = compiled.create_infer_request()
        return self.requests[threads]


def prepare(weights: Any) -> Layer:
    if weights.type not in (*FLOATS, "Q8_0"):
        raise NotImplementedError("it takes F32, F16, BF16 and Q8_0 weights")
    if "isa" in weights.options:
        raise NotImplementedError("OpenVINO's instruction set cannot be capped")
    return Layer(weights)


def describe(prepared: Layer, m: int) -> dict[str, str]:
    plan = {"x": prepared.activations.replace("f32", "none")}
    if m < 8:
        plan["warning"] = (
            "each product pays for an inference request, as a layer would not"
        )
    return plan


def multiply(prepared: Layer, x: Any, threads: int, out: Any) -> None:
    request = prepared.request(threads)
    request.set_input_tensor(ov.Tensor(x, shared_memory=True))
    request.set_output_tensor(ov.Tensor(out, shared_memory=True))
    request.infer(share_outputs=True)
