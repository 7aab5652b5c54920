"""quantbench_backend.h for ctypes, and the worker's library."""

from __future__ import annotations

import ctypes as c
import functools
from pathlib import Path

OK, UNSUPPORTED, FAILED = range(3)
ROUNDINGS = {"none": 0, "f16": 1, "bf16": 2, "int8": 3}
GROUPS = {"row": -1, "tensor": -2}


class Host(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("options", c.c_char_p),
        ("cpus", c.c_void_p),
        ("cpu_count", c.c_size_t),
        ("message", c.c_void_p),
        ("message_size", c.c_size_t),
    )


class Weights(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("type", c.c_uint32),
        ("blocks", c.c_void_p),
        ("n", c.c_size_t),
        ("k", c.c_size_t),
    )


class Plan(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("x", c.c_int),
        ("w", c.c_int),
        ("needs_source", c.c_bool),
        ("kernel", c.c_char_p),
        ("isa", c.c_char_p),
        ("layout", c.c_char_p),
        ("warning", c.c_char_p),
        ("tuning", c.c_char_p),
        ("x_group", c.c_int32),
        ("w_group", c.c_int32),
        ("x_levels", c.c_uint32),
        ("x_asymmetric", c.c_bool),
        ("y", c.c_int),
        ("sums", c.c_int),
    )


class Rows(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("type", c.c_uint32),
        *((name, c.c_size_t) for name in ("width", "rows", "heads", "streams")),
        *((f"{name}_stride", c.c_size_t) for name in ("row", "head", "stream")),
    )


class Attention(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        *((name, Rows) for name in ("q", "k", "v", "mask")),
        ("depth", c.c_size_t),
        ("row_lists", c.c_void_p),
        ("sinks", c.c_void_p),
        *((name, c.c_float) for name in ("scale", "soft_cap", "max_bias")),
        ("y", c.c_void_p),
    )


class AttentionPlan(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("scratch_bytes", c.c_size_t),
        ("q", c.c_int),
        ("p", c.c_int),
    )


# Pointers arrive as integers, which is the cheapest way.
ADDRESS = c.c_size_t
OPEN = c.CFUNCTYPE(c.c_int, ADDRESS, ADDRESS)
PREPARE = c.CFUNCTYPE(c.c_int, ADDRESS, ADDRESS, ADDRESS)
MULTIPLY = c.CFUNCTYPE(c.c_int, ADDRESS, ADDRESS, ADDRESS, c.c_size_t, ADDRESS, c.c_int)
DESCRIBE = c.CFUNCTYPE(None, ADDRESS, c.c_size_t, ADDRESS)
RELEASE = c.CFUNCTYPE(None, ADDRESS)
PLAN_ATTENTION = c.CFUNCTYPE(c.c_int, ADDRESS, ADDRESS, c.c_int, ADDRESS)
ATTEND = c.CFUNCTYPE(c.c_int, ADDRESS, ADDRESS, ADDRESS, c.c_int)


class Backend(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("name", c.c_char_p),
        ("version", c.c_char_p),
        ("open", OPEN),
        ("prepare", PREPARE),
        ("multiply", MULTIPLY),
        ("describe", DESCRIBE),
        ("release", RELEASE),
        ("close", c.c_void_p),
        ("multiply_all", c.c_void_p),
        ("restore", c.c_void_p),
        ("is_reentrant", c.c_bool),
        ("plan_attention", PLAN_ATTENTION),
        ("attend", ATTEND),
    )


@functools.cache
def library() -> c.CDLL:
    """worker.c. It is loaded late, so that a plug-in's packages get their own OpenMP runtime."""
    loaded = c.CDLL(str(Path(__file__).with_name("worker.so")))
    loaded.qb_python_type_name.restype = c.c_char_p
    loaded.qb_python_row_bytes.restype = c.c_size_t
    loaded.qb_python_decode.restype = c.c_bool
    return loaded


def encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
