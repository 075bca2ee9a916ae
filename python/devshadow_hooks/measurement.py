"""Starting to measure Triton's kernels, and handing the arcs that ran to those who listen."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import flags, inductor, triton_compiler
from .imports import when_imported
from .kernels import Arcs

_listeners: list[Callable[[Arcs], None]] = []


def start(listener: Callable[[Arcs], None]) -> None:
    if listener in _listeners:
        return
    _listeners.append(listener)
    if len(_listeners) == 1:
        when_imported("triton", lambda: triton_compiler.install(_tuning))
        inductor.install(_tuning)


def collect(whose: str = "this run", ignored: object = None) -> None:
    """Waits for the GPU, if a measured kernel has been loaded. `whose` names them if they are lost."""
    if arcs := flags.take(whose, ignored):
        for listener in _listeners:
            listener(arcs)


@contextmanager
def _tuning(function: object) -> Iterator[None]:
    """No test looks at what a trial has computed. The configuration that wins is run again."""
    collect()
    try:
        yield
    finally:
        collect(ignored=function)
