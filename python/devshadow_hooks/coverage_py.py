"""Adding the kernels' arcs to what coverage.py measures."""

from __future__ import annotations

import os
import sys
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from .imports import wrap

if TYPE_CHECKING:
    from .kernels import Arc, Arcs

# By the collector that was running.
_unsaved: WeakKeyDictionary[Any, Arcs] = WeakKeyDictionary()


def install() -> None:
    """Kernels are measured from the first start of coverage.py on."""
    coverage = getattr(sys.modules["coverage"], "Coverage", None)
    # A program may have a module of this name that is its own.
    if coverage is None or not hasattr(coverage, "current"):
        return

    @wrap(coverage, "start")
    def _(real: Any, own: Any) -> Any:
        _start(coverage)
        # Under `devshadow run` this package lies where coverage.py would take it for the user's.
        folder = os.path.dirname(os.path.dirname(__file__))
        if os.path.exists(os.path.join(folder, "sitecustomize.py")):
            own.set_option("run:omit", [*own.get_option("run:omit"), os.path.join(folder, "*")])
        return real(own)

    if coverage.current():
        _start(coverage)


def _start(coverage: Any) -> None:
    from . import measurement, notices

    if hasattr(coverage, "_devshadow"):
        # What has run so far belongs to the measurement before, or to none.
        return measurement.collect()
    coverage._devshadow = True
    collector = getattr(sys.modules.get("coverage.collector"), "Collector", None)
    if not hasattr(collector, "flush_data"):
        return notices.add("Triton's kernels were not measured: this coverage.py does not fit")

    def keep(arcs: Arcs) -> None:
        if current := coverage.current():
            unsaved = _unsaved.setdefault(current._collector, {})
            for function, taken in arcs.items():
                unsaved.setdefault(function, set()).update(taken)

    @wrap(coverage, "stop")
    def _(real: Any, own: Any) -> Any:
        measurement.collect()
        return real(own)

    # It runs before each change of context, and before the data is saved.
    @wrap(collector, "flush_data")
    def _(real: Any, own: Any) -> Any:
        measurement.collect()
        had_any = _save(own, _unsaved.pop(own, {}))
        return real(own) or had_any

    measurement.start(keep)


def _save(collector: Any, arcs: Arcs) -> bool:
    files: dict[str, set[Arc]] = {}
    for function, taken in arcs.items():
        # A package that is named as a source is known by the module of the frame that runs.
        frame = SimpleNamespace(f_globals={"__name__": function.module})
        verdict = collector.should_trace(function.file, frame)
        if verdict.trace:
            file = collector.file_mapper(verdict.source_filename)
            files.setdefault(file, set()).update(map(function.in_file, taken))
    if files and collector.branch:
        collector.covdata.add_arcs(files)
    elif files:
        lines = {file: {it for arc in own for it in arc if it > 0} for file, own in files.items()}
        collector.covdata.add_lines(lines)
    return bool(files)
