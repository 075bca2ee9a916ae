"""`devshadow run` and `devshadow cov` put this first on PYTHONPATH. Any Python may import it."""

import os
import sys


def _start():
    # type: () -> None
    if sys.version_info >= (3, 10):  # noqa: UP036
        import devshadow_hooks

        devshadow_hooks.start()

    # The module of this name that it hides must run too.
    folder, own = os.path.dirname(os.path.abspath(__file__)), sys.modules.pop(__name__)
    hidden = [(at, path) for at, path in enumerate(sys.path) if os.path.abspath(path) == folder]
    for at, _ in reversed(hidden):
        del sys.path[at]
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)
        for at, path in hidden:
            sys.path.insert(at, path)


_start()
