"""A variable's element as a NumPy type."""

import os
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Kind = Literal["device", "managed", "pinned"]

# Both in the order of their enumerations in `devshadow.h`.
KINDS: tuple[Kind, ...] = ("device", "managed", "pinned")
SCALARS = {"u8": "u1", "u16": "u2", "u32": "u4", "u64": "u8", "f32": "f4", "f64": "f8", "ptr": "u8"}
SCALARS |= {"i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8"}


def text(name: str | list[int]) -> str:
    """A name in JSON is a list of bytes if it is not UTF-8."""
    return name if isinstance(name, str) else os.fsdecode(bytes(name))


def label(stored: Any) -> str:
    return f"{text(stored['file'])}:{stored['line']}" if isinstance(stored, dict) else text(stored)


def element_type(
    size: int, fields: Sequence[tuple[int, str]], names: Sequence[str] = ()
) -> np.dtype[Any]:
    """`fields` are offsets and scalars. Without `names`, a structure's are `f0`, `f1` and so on."""
    formats = [SCALARS[scalar] for _, scalar in fields]
    if not names and len(formats) == 1 and np.dtype(formats[0]).itemsize == size:
        return np.dtype(formats[0])
    names = list(names) or [f"f{index}" for index in range(len(fields))]
    offsets = [offset for offset, _ in fields]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def stored_type(described: Any) -> np.dtype[Any]:
    """That of a variable in a dump, or of a stream in a trace."""
    element = described["type"]
    names = [
        text(member["name"]) + (f"[{index}]" if member["count"] > 1 else "")
        for member in described.get("fields", ())
        for index in range(member["count"])
    ]
    if isinstance(element, str):
        return element_type(np.dtype(SCALARS[element]).itemsize, [(0, element)], names)
    fields = [(field["offset"], field["type"]) for field in element["fields"]]
    return element_type(element["size"], fields, names)
