"""Calling Python from the library, for as long as there is an interpreter."""

import atexit
import contextlib
from collections.abc import Callable
from enum import IntEnum
from typing import Any

from ._library import Error, LastRead, UnitLoaded, call
from ._variables import Variable, flush, from_described


class Point(IntEnum):
    """When a last read happens."""

    EXIT = 0
    RESET = 1
    UNLOAD = 2
    FLUSH = 3


class Callback:
    """A function that the library calls until it is removed. Its exceptions are printed."""

    def __init__(self, event: str, pointer: object) -> None:
        self._event, self._pointer = event, pointer
        call(f"add_{event}", pointer, None)
        # Handlers run last first, so this one runs while those of the GPU's packages have not.
        atexit.unregister(_finish)
        atexit.register(_finish)
        _added.append(self)

    def remove(self) -> None:
        if self in _added:
            _added.remove(self)
            call(f"remove_{self._event}", self._pointer, None)
            # Another thread may be about to call it.
            _removed.append(self)


_added: list[Callback] = []
_removed: list[Callback] = []
_is_exiting = False


def on_last_read(function: Callable[[Point, int], object]) -> Callback:
    """Calls `function(point, device)` when variables are about to go but can still be read."""

    def relay(point: int, device: int, _: object) -> None:
        function(Point.EXIT if _is_exiting else Point(point), device)

    return Callback("last_read", LastRead(relay))


def on_unit_loaded(function: Callable[[list[Variable]], object]) -> Callback:
    """Calls `function(variables)` for each unit that is loaded already, and each later one."""

    def relay(described: Any, count: int, _: object) -> None:
        function([from_described(described[index]) for index in range(count)])

    return Callback("unit_loaded", UnitLoaded(relay))


def _finish() -> None:
    """The library's own last read comes after the interpreter has gone, so Python's is done here."""
    global _is_exiting
    _is_exiting = True
    try:
        if any(callback._event == "last_read" for callback in _added):
            # The library has printed its warning.
            with contextlib.suppress(Error):
                flush()
    finally:
        for callback in _added.copy():
            callback.remove()
