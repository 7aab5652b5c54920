"""The name under which a plug-in's functions are pickled. A process that the plug-in has started
imports it, and gets the plug-in."""

import os
from pathlib import Path

from quantbench_plugin import FILE_VARIABLE, load

load(Path(os.environ[FILE_VARIABLE]))
