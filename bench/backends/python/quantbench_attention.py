"""A plug-in's attend(), for the attentions that plain numpy arrays can express."""

from __future__ import annotations

import ctypes as c
from types import ModuleType

import numpy as np
import quantbench_abi as abi
from quantbench_calls import Array, failure, limit_threads, store, tell_host
from quantbench_plugin import MisuseError

DTYPES = {0: "f4", 1: "f2"}  # by GGUF's id


def view_of(rows: abi.Rows, count: int) -> Array:
    """The first `count` rows, as a read-only [heads, count, width]."""
    size = np.dtype(DTYPES[rows.type]).itemsize
    shape = rows.heads, count, rows.width
    strides = rows.head_stride, rows.row_stride, size
    extent = size + sum((length - 1) * step for length, step in zip(shape, strides))
    memory = memoryview((c.c_char * extent).from_address(rows.data)).toreadonly()
    return np.ndarray(shape, DTYPES[rows.type], memory, strides=strides)


def insist_on_plain(a: abi.Attention) -> None:
    if a.k.type not in DTYPES or a.v.type not in DTYPES:
        raise NotImplementedError("a Python plug-in gets caches only of F16 and F32")
    extras = a.row_lists or a.sinks or a.soft_cap or a.max_bias
    if extras or a.q.streams > 1 or a.mask.heads > 1 or a.k.heads != a.v.heads:
        raise NotImplementedError("a Python plug-in gets only one stream and its mask")


class AttentionCalls:
    """The two entries for attention. As in Calls, the context is the host's address."""

    def __init__(self, plugin: ModuleType) -> None:
        self.plugin = plugin
        self.rounding = dict(getattr(plugin, "attention_rounding", {}))
        for key, value in self.rounding.items():
            if key not in ("q", "p") or value not in abi.ROUNDINGS:
                raise MisuseError(
                    f"its attention_rounding has {key!r}: {value!r}, "
                    "where only such as 'q': 'f16' or 'p': 'bf16' belong"
                )

    def plan(self, host_at: int, attention_at: int, threads: int, plan_at: int) -> int:
        try:
            insist_on_plain(abi.Attention.from_address(attention_at))
            limit_threads(threads)
            plan = abi.AttentionPlan.from_address(plan_at)
            for key, value in self.rounding.items():
                setattr(plan, key, abi.ROUNDINGS[value])
        except BaseException as error:  # noqa: BLE001
            return tell_host(host_at, *failure(error))
        return abi.OK

    def attend(self, host_at: int, attention_at: int, _: int, threads: int) -> int:
        try:
            a = abi.Attention.from_address(attention_at)
            tokens, heads, width = a.q.rows, a.q.heads, a.v.width
            q, k, v = view_of(a.q, tokens), view_of(a.k, a.depth), view_of(a.v, a.depth)
            mask = view_of(a.mask, tokens)[0] if a.mask.data else None
            y = np.frombuffer(
                (c.c_float * (tokens * heads * width)).from_address(a.y), "f4"
            )
            store(
                self.plugin.attend(q, k, v, mask, a.scale, threads),
                y.reshape(tokens, heads, width).transpose(1, 0, 2),
                "[heads, tokens, size]",
            )
        except BaseException as error:  # noqa: BLE001
            return tell_host(host_at, *failure(error))
        return abi.OK

    def offer(self, backend: abi.Backend) -> None:
        backend.plan_attention = abi.PLAN_ATTENTION(self.plan)
        backend.attend = abi.ATTEND(self.attend)
