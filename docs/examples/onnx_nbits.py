"""Looks tokens up in an exported embedding, and gets their logits from the same three arrays.

pip install onnx onnxruntime safetensors
quantbench export-nbits model.gguf model.safetensors
python3 docs/examples/onnx_nbits.py model.safetensors
"""

import os
import sys

# ONNX Runtime's wheels send usage data unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

NAME = "token_embd.weight"

with safe_open(sys.argv[1], "numpy") as file:
    w = {
        part: file.get_tensor(f"{NAME}.{part}")
        for part in ("qweight", "scales", "zero_points")
    }
    form = {
        key: int(file.metadata()[f"{NAME}.{key}"]) for key in ("bits", "block_size")
    }
n, blocks, _ = w["qweight"].shape
w["flat"] = np.array([n, -1])

flatten = helper.make_node("Reshape", ["qweight", "flat"], ["table"])
gather = helper.make_node(
    "GatherBlockQuantized",
    ["table", "ids", "scales", "zero_points"],
    ["x"],
    domain="com.microsoft",
    gather_axis=0,
    quantize_axis=1,
    **form,
)
multiply = helper.make_node(
    "MatMulNBits",
    ["x", "qweight", "scales", "zero_points"],
    ["logits"],
    domain="com.microsoft",
    N=n,
    K=blocks * form["block_size"],
    **form,
)
graph = helper.make_graph(
    [flatten, gather, multiply],
    "tied",
    [helper.make_tensor_value_info("ids", TensorProto.INT64, [None])],
    [helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)],
    [numpy_helper.from_array(array, part) for part, array in w.items()],
)
opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
session = onnxruntime.InferenceSession(model.SerializeToString())
print(session.run(None, {"ids": np.array([1, 42])})[0])
