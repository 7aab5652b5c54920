"""A plug-in's file: running it, reading what it declares, and saying what went wrong in it."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from types import ModuleType

import quantbench_abi as abi

FILE_VARIABLE = "QUANTBENCH_PLUGIN_FILE"  # for quantbench_user.py
ROUNDING_KEYS = ("x", "w", "y", "sums")
GROUP_KEYS = ("x_group", "w_group")
TEXT_KEYS = ("kernel", "isa", "warning")
KEYS = (*ROUNDING_KEYS, *GROUP_KEYS, "x_levels", "x_asymmetric", *TEXT_KEYS)


class MisuseError(Exception):
    """The plug-in broke the interface. The message says all, so no traceback is shown."""


def explain(error: BaseException) -> str:
    """The error in one line. The plug-in's part of its traceback goes to standard error."""
    if isinstance(error, MisuseError):
        return str(error)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(OUR_FILES):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    text = " ".join(str(error).split())
    if len(text) > 400:  # libraries put the cause last
        text = "..." + text[-400:]
    return type(error).__name__ + (": " + text if text else "")


OUR_FILES = str(Path(__file__).with_name("quantbench_"))


def plan_field(key: str, value: object) -> int | bytes:
    is_count = isinstance(value, Integral) and not isinstance(value, bool)
    words: Mapping[str, int] = {}
    if key in ROUNDING_KEYS:
        words, wanted = abi.ROUNDINGS, "'none', 'f16', 'bf16' or 'int8'"
        is_count = False
    elif key in GROUP_KEYS:
        words, wanted = abi.GROUPS, "a count of values, 'row' or 'tensor'"
    elif key == "x_levels":
        wanted = "a count of codes"
    elif key == "x_asymmetric":
        if value in (False, True):
            return bool(value)
        is_count, wanted = False, "True or False"
    elif key in TEXT_KEYS:
        return abi.encode(str(value))
    else:
        raise MisuseError(
            f"its rounding has no use for {key!r}: the keys are {', '.join(KEYS)}"
        )
    if isinstance(value, str) and value in words:
        return words[value]
    if is_count and 0 < int(str(value)) < 2**31:
        return int(str(value))
    raise MisuseError(f"its rounding has {key!r}: {value!r}, which is not {wanted}")


def plan_fields(rounding: object) -> dict[str, int | bytes]:
    """A declaration as fields of qb_plan. Whether they make sense together is for the gate."""
    if rounding is None:
        return {}
    if not isinstance(rounding, Mapping):
        raise MisuseError(
            f"its rounding is {rounding!r}, not a dict such as {{'x': 'bf16'}}"
        )
    return {
        key: plan_field(key, value)
        for key, value in rounding.items()
        if value is not None
    }


def decline_products(*_: object) -> None:
    raise NotImplementedError("it offers only attention")


def load(path: Path) -> ModuleType:
    """Runs the file. Its folder is searched last, so a plug-in named torch.py finds PyTorch."""
    sys.path.append(str(path.resolve().parent))
    module = sys.modules["quantbench_user"] = ModuleType("quantbench_user")
    module.__file__ = os.environ[FILE_VARIABLE] = str(path.resolve())
    try:
        source = path.read_bytes()
    except OSError as error:
        raise MisuseError(error.strerror) from None
    exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))  # noqa: S102
    if hasattr(module, "attend") and not {"prepare", "multiply"} & set(vars(module)):
        vars(module).update(prepare=decline_products, multiply=decline_products)
    for name, arguments in ("prepare", "weights"), ("multiply", "prepared, x, threads"):
        if not callable(getattr(module, name, None)):
            raise MisuseError(f"it defines no function {name}({arguments})")
    plan_fields(getattr(module, "rounding", None))
    return module
