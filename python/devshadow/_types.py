"""A variable's element as a NumPy type."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Kind = Literal["device", "managed", "pinned"]

# Both in the order of their enumerations in `devshadow.h`.
KINDS: tuple[Kind, ...] = ("device", "managed", "pinned")
SCALARS = {"u8": "u1", "u16": "u2", "u32": "u4", "u64": "u8", "f32": "f4", "f64": "f8", "ptr": "u8"}


def element_type(size: int, fields: Sequence[tuple[int, str]]) -> np.dtype[Any]:
    """`fields` are offsets and scalars. A structure's are named `f0`, `f1` and so on."""
    formats = [SCALARS[scalar] for _, scalar in fields]
    if len(formats) == 1 and np.dtype(formats[0]).itemsize == size:
        return np.dtype(formats[0])
    names = [f"f{index}" for index in range(len(fields))]
    offsets = [offset for offset, _ in fields]
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
