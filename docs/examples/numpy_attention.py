"""Attention in f32, by numpy.

quantbench check docs/examples/numpy_attention.py --types f16,f32
quantbench attention --backends native,docs/examples/numpy_attention.py --types f16
"""

from typing import Any

import numpy as np


def attend(q: Any, k: Any, v: Any, mask: Any, scale: float, threads: int) -> Any:
    heads, tokens, _ = q.shape
    groups = q.reshape(len(k), -1, q.shape[2])  # the queries of each KV head
    scores = (groups @ k.astype("f4").transpose(0, 2, 1)).reshape(heads, tokens, -1)
    scores = scores * scale + (0 if mask is None else mask)
    top = scores.max(axis=2, keepdims=True)
    weights = np.exp(scores - np.where(top == -np.inf, 0, top))
    weights /= np.maximum(weights.sum(axis=2, keepdims=True), 1)  # 0 if all are masked
    y = weights.reshape(len(v), -1, v.shape[1]) @ v.astype("f4")
    return y.reshape(heads, tokens, -1)
