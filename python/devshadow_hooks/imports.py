"""Running a function when a module has been imported."""

from __future__ import annotations

import sys

# Importing `typing` would slow the start of every interpreter.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_waiting: dict[str, list[Callable[[], None]]] = {}


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        others = (it for it in sys.meta_path if it is not self and hasattr(it, "find_spec"))
        spec = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__spec__.loader = module.__loader__ = self._real
        self._real.exec_module(module)
        for function in _waiting.pop(module.__spec__.name, []):
            function()


_FINDER = _Finder()


def when_imported(name: str, function: Callable[[], None]) -> None:
    """Runs it at once if the module has been imported already. Never imports the module."""
    if sys.modules.get(name):
        return function()
    _waiting.setdefault(name, []).append(function)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """A decorator that puts a function in front of `owner.name`, which it is given first."""
    real = getattr(owner, name)

    def put(function: Callable[..., Any]) -> None:
        import functools

        @functools.wraps(real)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            return function(real, *arguments, **keywords)

        setattr(owner, name, wrapper)

    return put
