"""Leaving the kernels' arcs for `devshadow cov`, in the form of a saved run's counts."""

import ast
import atexit
import json
import os
import uuid
from pathlib import Path
from typing import Any

from . import kernels, measurement, notices
from .kernels import Arcs, Function

_ran: Arcs = {}
_folder = Path(os.environ.get("DEVSHADOW_COVERAGE_NOTES", ""))


def install() -> None:
    measurement.start(_keep)
    atexit.register(_finish)


def _keep(arcs: Arcs) -> None:
    """What is new is written at once, since a process may end with no warning."""
    news = [function for function, taken in arcs.items() if taken - _ran.get(function, set())]
    for function in news:
        _ran.setdefault(function, set()).update(arcs[function])
    _leave(news)


def _finish() -> None:
    measurement.collect()
    _leave([it for it in kernels.everything() if it not in _ran])


def _leave(functions: list[Function]) -> None:
    if not functions:
        return
    numbers = {file: at for at, file in enumerate({it.file for it in functions})}
    run = {
        "files": [
            {"name": list(os.fsencode(os.path.abspath(it))), "is_unit": True} for it in numbers
        ],
        "functions": [_counts(it, numbers[it.file]) for it in functions],
        "cover": {},
        "warnings": [],
    }
    draft = _folder / uuid.uuid4().hex
    try:
        draft.write_text(json.dumps(run))
        draft.rename(draft.with_suffix(".run"))
    except OSError as error:
        notices.add(f"the kernel lines of this process are lost: {error}")


def _counts(function: Function, file: int) -> dict[str, Any]:
    tree = ast.parse(function.text).body[0]
    assert isinstance(tree, ast.FunctionDef)
    flow, taken, above = kernels.Flow.of(tree), _ran.get(function, set()), function.def_line - 1
    reached = {line for arc in taken for line in arc}

    def span(first: int, last: int) -> dict[str, Any]:
        return {"file": file, "start": [above + first, 1], "end": [above + last, 1]}

    return {
        "side": "device",
        "kind": "emitted",
        "name": function.name,
        "span": span(1, tree.end_lineno or 1),
        "has_only_flags": True,
        "count": int(bool(taken)),
        "lines": [
            [above + it, int(it in reached)] for it in sorted({it.lineno for it in flow.arcs})
        ],
        "branches": [
            {"place": [span(it.lineno, it.lineno)], "counts": [int(arc in taken) for arc in ways]}
            for it, ways in flow.branches.items()
        ],
    }
