"""What the user is told of a measurement. The pytest plugin takes these for its summary."""

import atexit
import os
import sys

_untold: list[str] = []
_seen: set[str] = set()


def add(text: str) -> None:
    if text not in _seen:
        _seen.add(text)
        _untold.append(text)


def take() -> list[str]:
    taken = _untold[:]
    del _untold[: len(taken)]
    return taken


@atexit.register
def tell() -> None:
    for text in take():
        print(f"devshadow: warning: {text}", file=sys.stderr)


os.register_at_fork(after_in_child=_untold.clear)
