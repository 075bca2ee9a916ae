"""The functions of `devshadow.h`."""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

NOT_FOUND = 2


class Error(Exception):
    """A call failed, or a dump or trace cannot be read."""


class NotFoundError(Error, LookupError):
    """No loaded unit has the variable."""


class Described(ctypes.Structure):
    _fields_ = (
        ("handle", c_uint64),
        ("name", c_char_p),
        ("symbol", c_char_p),
        ("unit", c_char_p),
        ("size", c_size_t),
        ("kind", c_int),
    )


class Field(ctypes.Structure):
    _fields_ = (("offset", c_size_t), ("type", c_int))


LastRead = ctypes.CFUNCTYPE(None, c_int, c_int, c_void_p)
UnitLoaded = ctypes.CFUNCTYPE(None, POINTER(Described), c_size_t, c_void_p)

_RANGE = (c_uint64, c_size_t, c_size_t)
_PARAMETERS: dict[str, tuple[Any, ...]] = {
    "list": (POINTER(Described), c_size_t, POINTER(c_size_t)),
    "find": (c_char_p, POINTER(Described), c_size_t, POINTER(c_size_t)),
    "fields": (c_uint64, POINTER(c_size_t), POINTER(Field), c_size_t, POINTER(c_size_t)),
    "read": (*_RANGE, c_void_p, c_int, c_void_p),
    "write": (*_RANGE, c_void_p, c_int, c_void_p),
    "zero": (*_RANGE, c_int, c_void_p),
    "flush": (),
    "add_last_read": (LastRead, c_void_p),
    "remove_last_read": (LastRead, c_void_p),
    "add_unit_loaded": (UnitLoaded, c_void_p),
    "remove_unit_loaded": (UnitLoaded, c_void_p),
}

_library: ctypes.CDLL | None = None


def use_library(path: str | os.PathLike[str]) -> None:
    """Without `devshadow run`, reach the variables of a library that `devshadow cc` linked."""
    # The dynamic loader would not look for a bare name in this folder.
    found = os.path.abspath(path) if os.path.exists(path) else os.fspath(path)
    _bind(ctypes.CDLL(found), f"{os.fspath(path)} was not linked by `devshadow cc`")


def _bind(library: ctypes.CDLL, why_not: str) -> ctypes.CDLL:
    global _library
    try:
        for name, parameters in _PARAMETERS.items():
            getattr(library, f"devshadow_{name}").argtypes = parameters
    except AttributeError:
        raise Error(f"devshadow's run-time library is not loaded: {why_not}") from None
    library.devshadow_error_message.restype = c_char_p
    _library = library
    return library


def call(name: str, *arguments: object) -> None:
    library = _library or _bind(ctypes.CDLL(None), "start Python with `devshadow run --`")
    status = getattr(library, f"devshadow_{name}")(*arguments)
    if status != 0:
        message = os.fsdecode(library.devshadow_error_message())
        raise (NotFoundError if status == NOT_FOUND else Error)(message)
