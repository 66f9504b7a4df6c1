"""Runs as each Python starts under a test: points editable installs at the scratch copy.

The user's interpreter may be older than ours, and has none of our packages.
"""

import os
import sys


def _moved(path: str) -> str:
    real, copy = os.environ["DAFT_AGENT_REAL_ROOT"], os.environ["DAFT_AGENT_COPY_ROOT"]
    resolved = os.path.realpath(path)
    if (resolved + os.sep).startswith(real + os.sep) and not path.startswith(sys.prefix + os.sep):
        return copy + resolved[len(real) :]
    return path


if "DAFT_AGENT_COPY_ROOT" in os.environ:
    sys.path[:] = [_moved(entry) for entry in sys.path]
    for _name, _module in list(sys.modules.items()):
        if _name.startswith("__editable__") and hasattr(_module, "MAPPING"):
            _module.MAPPING.update({key: _moved(path) for key, path in _module.MAPPING.items()})
    if "DAFT_AGENT_TRACE" in os.environ:
        _tracer = __import__("daft_agent_trace").Tracer
        _tracer(os.environ["DAFT_AGENT_COPY_ROOT"], os.environ["DAFT_AGENT_TRACE"]).start()
