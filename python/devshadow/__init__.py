"""The device variables that devshadow exposes, as NumPy arrays.

Start Python with `devshadow run -- python`. Only `load_dump` and `read_trace` work without that.
"""

from ._callbacks import Callback, Point, on_last_read, on_unit_loaded
from ._dumps import Reading, load_dump
from ._library import Error, NotFoundError, use_library
from ._traces import Batch, CutTraceError, Launch, read_trace
from ._variables import Variable, find, flush, variable, variables

__all__ = [
    "Batch",
    "Callback",
    "CutTraceError",
    "Error",
    "Launch",
    "NotFoundError",
    "Point",
    "Reading",
    "Variable",
    "find",
    "flush",
    "load_dump",
    "on_last_read",
    "on_unit_loaded",
    "read_trace",
    "use_library",
    "variable",
    "variables",
]
