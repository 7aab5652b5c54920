"""Usage: python3 quantbench_worker.py PLUGIN.py

The worker of a Python plug-in. The other quantbench programs start it."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path


def main() -> None:
    if sys.hexversion < 0x03090000:
        sys.exit("Python plug-ins need Python 3.9 or later")
    # An installation's folders are not ours to write to, but the user's packages keep their caches.
    wanted, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    import quantbench_abi as abi
    from quantbench_plugin import explain, load

    try:
        from quantbench_attention import AttentionCalls
        from quantbench_calls import Calls

        sys.dont_write_bytecode = wanted
        path = Path(sys.argv.pop())
        plugin = load(path)
        versions = [
            str(getattr(plugin, "version", "")),
            f"numpy {sys.modules['numpy'].__version__}",
            f"Python {sys.version.split()[0]}",
        ]
        backend = Calls(plugin).backend(
            os.fsencode(path.stem), ", ".join(filter(None, versions))
        )
        if hasattr(plugin, "attend"):
            AttentionCalls(plugin).offer(backend)
    except BaseException as error:  # noqa: BLE001
        if isinstance(error, ModuleNotFoundError) and error.name:
            reason = (
                f"{sys.executable} has no module named {error.name!r}: install it there, "
                "or name another interpreter in QUANTBENCH_PYTHON"
            )
        else:
            reason = explain(error)
        abi.library().qb_python_refuse(abi.encode(reason))
    else:
        abi.library().qb_python_serve(ctypes.byref(backend))


if __name__ == "__main__":
    main()
else:  # in a process of the plug-in's pool, which is about to import our files
    sys.dont_write_bytecode = True
