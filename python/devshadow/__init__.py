"""The device variables that devshadow exposes, as NumPy arrays.

Start Python with `devshadow run -- python`. Only `load_dump` works without that.
"""

from ._callbacks import Callback, Point, on_last_read, on_unit_loaded
from ._dumps import Reading, load_dump
from ._library import Error, NotFoundError, use_library
from ._variables import Variable, find, flush, variable, variables

__all__ = [
    "Callback",
    "Error",
    "NotFoundError",
    "Point",
    "Reading",
    "Variable",
    "find",
    "flush",
    "load_dump",
    "on_last_read",
    "on_unit_loaded",
    "use_library",
    "variable",
    "variables",
]
