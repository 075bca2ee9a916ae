"""The variables of the running process."""

import os
from ctypes import c_size_t
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt

from ._library import Described, Error, Field, call
from ._types import KINDS, SCALARS, Array, Kind, element_type

CURRENT_DEVICE = -1


@dataclass(frozen=True)
class Variable:
    """One unit's copy of a variable.

    A `stream` is a stream's handle, such as `torch.cuda.current_stream().cuda_stream`. Each
    method is ordered in it, and done when it returns.
    """

    name: str
    symbol: str
    unit: str
    size: int
    kind: Kind
    dtype: np.dtype[Any]
    handle: int = field(repr=False)

    def read(self, device: int = CURRENT_DEVICE, stream: int = 0) -> Array:
        """A copy of all of its elements, in one dimension."""
        values = self._empty()
        call("read", self.handle, 0, self.size, values.ctypes.data, device, stream)
        return values

    def write(self, values: npt.ArrayLike, device: int = CURRENT_DEVICE, stream: int = 0) -> None:
        """Takes a value for each element, or one for all. An integer must fit its element."""
        converted = self._empty()
        converted[...] = values
        if self.dtype.kind == "u" and not np.all(converted == np.asarray(values, dtype=object)):
            raise ValueError(f"`{self.name}` holds {self.dtype}, which would change these values")
        call("write", self.handle, 0, self.size, converted.ctypes.data, device, stream)

    def zero(self, device: int = CURRENT_DEVICE, stream: int = 0) -> None:
        call("zero", self.handle, 0, self.size, device, stream)

    def _empty(self) -> Array:
        return np.zeros(self.size // self.dtype.itemsize, self.dtype)


def from_described(described: Described) -> Variable:
    size, count = c_size_t(), c_size_t()
    call("fields", described.handle, size, None, 0, count)
    fields = (Field * count.value)()
    call("fields", described.handle, size, fields, len(fields), count)
    scalars = list(SCALARS)
    return Variable(
        name=os.fsdecode(described.name),
        symbol=os.fsdecode(described.symbol),
        unit=os.fsdecode(described.unit),
        size=described.size,
        kind=KINDS[described.kind],
        dtype=element_type(size.value, [(it.offset, scalars[it.type]) for it in fields]),
        handle=described.handle,
    )


def _collect(function: str, *arguments: bytes) -> list[Variable]:
    count = c_size_t()
    # Another thread may load a unit between two calls.
    while True:
        found = (Described * count.value)()
        call(function, *arguments, found, len(found), count)
        if count.value <= len(found):
            return [from_described(described) for described in found[: count.value]]


def variables() -> list[Variable]:
    """Those of all loaded units. A JIT compiler loads a kernel's at its first launch."""
    return _collect("list")


def find(name: str) -> list[Variable]:
    """Every copy with this name, mangled or demangled. Finding none is a `NotFoundError`."""
    return _collect("find", os.fsencode(name))


def variable(name: str) -> Variable:
    """The only copy with this name."""
    first, *others = find(name)
    if others:
        raise Error(f"{len(others) + 1} units have a `{name}`; `devshadow.find` gives them all")
    return first


def flush() -> None:
    """Does a last read now: callbacks, the dump and coverage."""
    call("flush")
