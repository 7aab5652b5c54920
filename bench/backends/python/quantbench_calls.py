"""The calls of a backend, turned into calls of a plug-in's functions on numpy arrays."""

from __future__ import annotations

import ctypes as c
import functools
import inspect
import itertools
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import quantbench_abi as abi
from quantbench_plugin import MisuseError, explain, plan_fields

Array = Any


@functools.lru_cache(maxsize=256)
def array_at(address: int, rows: int, columns: int, dtype: str) -> Array:
    """Callers pass on a view of this, which is cheap, and theirs to reshape."""
    memory = (c.c_char * (rows * columns * np.dtype(dtype).itemsize)).from_address(
        address
    )
    return np.frombuffer(memory, dtype).reshape(rows, columns)


def limit_threads(threads: int) -> None:
    """Or else PyTorch and numpy's BLAS would crowd a thread for every CPU onto the row's few."""
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    for name in "numpy._core._multiarray_umath", "numpy.core._multiarray_umath":
        path = getattr(sys.modules.get(name), "__file__", "")
        if path.endswith(".so"):
            blas = c.CDLL(path)  # a symbol is also sought in what the library links to
            for prefix, suffix in itertools.product(("", "scipy_"), ("", "64_")):
                getattr(blas, f"{prefix}openblas_set_num_threads{suffix}", int)(threads)
            getattr(blas, "MKL_Set_Num_Threads", int)(threads)


class Weights:
    """What prepare() is given: `n` rows of `k` values, of a GGUF `type` such as "Q8_0"."""

    def __init__(
        self, given: abi.Weights, options: dict[str, str], owner: Prepared
    ) -> None:
        self._given = abi.Weights.from_buffer_copy(given)
        self._owner = weakref.proxy(owner)
        self.type = abi.library().qb_python_type_name(c.byref(given)).decode()
        self.n, self.k, self.options = given.n, given.k, options

    @property
    def blocks(self) -> Array:
        """The file's bytes, as [n, bytes of a row]. They stay until the matrix is released."""
        self._owner.lent_blocks = True
        row_bytes = abi.library().qb_python_row_bytes(c.byref(self._given))
        memory = (c.c_char * (self.n * row_bytes)).from_address(self._given.blocks)
        return np.frombuffer(memoryview(memory).toreadonly(), np.uint8).reshape(
            self.n, -1
        )

    def f32(self) -> Array:
        """The decoded values, as a new [n, k] array."""
        values = np.empty((self.n, self.k), np.float32)
        if not abi.library().qb_python_decode(
            c.byref(self._given), c.c_void_p(values.ctypes.data)
        ):
            raise NotImplementedError(
                f"no memory for {values.nbytes} more bytes of f32 weights"
            )
        return values


@dataclass
class Prepared:
    n: int
    k: int
    multiply: Callable[..., Any]
    value: Any = None
    lent_blocks: bool = False
    needs_source: bool = True
    # describe() cannot fail in C, so its failure is that of the product with as many tokens.
    failures: dict[int, tuple[int, str]] = field(default_factory=dict)


def store(result: Any, y: Array, axes: str = "[m, n]") -> None:
    if result is None:
        raise MisuseError(f"it returned None, not an array of shape {y.shape}")
    if type(result) is not np.ndarray:
        # PyTorch gives numpy neither bf16 nor a tensor that has gradients.
        result = np.asarray(
            result.detach().float() if hasattr(result, "detach") else result
        )
    if result.shape != y.shape:
        hint = ": is it transposed?" if result.shape == y.shape[::-1] else ""
        raise MisuseError(
            f"it returned shape {result.shape}, not {axes} = {y.shape}{hint}"
        )
    try:
        np.copyto(y, result)
    except TypeError:
        raise MisuseError(
            f"it returned {result.dtype} values, not real numbers"
        ) from None


def failure(error: BaseException) -> tuple[int, str]:
    if isinstance(error, NotImplementedError):
        return abi.UNSUPPORTED, " ".join(str(error).split())
    return abi.FAILED, explain(error)


def tell_host(host_at: int, status: int, message: str) -> int:
    host = abi.Host.from_address(host_at)
    text = (
        abi.encode(message)[: host.message_size - 1].decode(errors="ignore").encode()
        + b"\0"
    )
    c.memmove(host.message, text, len(text))
    return status


class Calls:
    """The functions of a qb_backend. Its context is the host's address, and its handles are keys of
    `held`. Nothing may be raised into C, which would go on without knowing."""

    def __init__(self, plugin: ModuleType) -> None:
        self.plugin = plugin
        self.takes_out = "out" in inspect.signature(plugin.multiply).parameters
        self.held: dict[int, Prepared] = {}
        self.handles = itertools.count(1)
        self.fields: dict[str, int | bytes] = {}  # keeps the last plan's strings
        self.threads = 0
        np.seterr(all="ignore")  # the gate's inputs include NaN and overflow on purpose

    def open(self, host_at: int, context_at: int) -> int:
        abi.ADDRESS.from_address(context_at).value = host_at
        return abi.OK

    def prepare_empty(self, n: int, k: int) -> Prepared:
        """A product that computes nothing, and answers in the plug-in's way."""
        answer = functools.lru_cache(maxsize=1)(lambda m: np.ones((m, n), np.float32))
        if self.takes_out:
            return Prepared(n, k, lambda prepared, x, threads, out: None)
        return Prepared(n, k, lambda prepared, x, threads: answer(len(x)))

    def prepare_real(self, given: abi.Weights, options: str) -> Prepared:
        prepared = Prepared(given.n, given.k, self.plugin.multiply)
        pairs = (option.partition("=") for option in options.split(",") if option)
        weights = Weights(given, {key: value for key, _, value in pairs}, prepared)
        prepared.value = self.plugin.prepare(weights)
        kept = weakref.ref(weights)
        del weights
        prepared.needs_source = prepared.lent_blocks or kept() is not None
        return prepared

    def prepare(self, host_at: int, weights_at: int, handle_at: int) -> int:
        try:
            given = abi.Weights.from_address(weights_at)
            options = abi.Host.from_address(host_at).options.decode()
            handle = abi.ADDRESS.from_address(handle_at).value = next(self.handles)
            self.held[handle] = (
                self.prepare_real(given, options)
                if given.blocks
                else self.prepare_empty(given.n, given.k)
            )
        except BaseException as error:  # noqa: BLE001
            return tell_host(host_at, *failure(error))
        return abi.OK

    def multiply(
        self, host_at: int, handle: int, x_at: int, m: int, y_at: int, threads: int
    ) -> int:
        try:
            prepared = self.held[handle]
            if m in prepared.failures:
                return tell_host(host_at, *prepared.failures[m])
            if threads != self.threads:
                self.threads = threads
                limit_threads(threads)
            x = array_at(x_at, m, prepared.k, "f4").view()
            y = array_at(y_at, m, prepared.n, "f4")
            if self.takes_out:
                out = y.view()
                result = prepared.multiply(prepared.value, x, threads, out=out)
                if result is not None and result is not out:
                    store(result, y)
            else:
                store(prepared.multiply(prepared.value, x, threads), y)
        except BaseException as error:  # noqa: BLE001
            return tell_host(host_at, *failure(error))
        return abi.OK

    def describe(self, handle: int, m: int, plan_at: int) -> None:
        prepared, plan = self.held[handle], abi.Plan.from_address(plan_at)
        plan.needs_source = prepared.needs_source
        if m in prepared.failures:
            return
        try:
            self.fields = plan_fields(
                self.plugin.describe(prepared.value, m)
                if hasattr(self.plugin, "describe")
                else getattr(self.plugin, "rounding", None)
            )
            for key, value in self.fields.items():
                setattr(plan, key, value)
        except BaseException as error:  # noqa: BLE001
            status, message = failure(error)
            prepared.failures[m] = status, f"in describe: {message}"

    def release(self, handle: int) -> None:
        del self.held[handle]

    def backend(self, name: bytes, version: str) -> abi.Backend:
        return abi.Backend(
            c.sizeof(abi.Backend),
            name,
            abi.encode(version),
            abi.OPEN(self.open),
            abi.PREPARE(self.prepare),
            abi.MULTIPLY(self.multiply),
            abi.DESCRIBE(self.describe),
            abi.RELEASE(self.release),
        )
