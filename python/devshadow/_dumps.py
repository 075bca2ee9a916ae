"""Reading dumps."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._library import Error
from ._types import Array, Kind, label, stored_type, text

NEWEST_VERSION = 2


@dataclass(frozen=True)
class Reading:
    """One copy of a variable at one last read."""

    name: str
    unit: str
    kind: Kind
    point: str
    device: int | None
    """Nothing for a managed or pinned variable, which all devices share."""
    pid: int
    values: Array | None
    missing: str | None
    """Why there are no values, or why they may not be the last."""
    labels: tuple[str, ...] = ()
    """Empty, or one for each element."""
    launch: int | None = None
    """The number of the launch that it was read after, if it is no last read."""
    kernel: str | None = None


def load_dump(path: str | os.PathLike[str], each_launch: bool = False) -> list[Reading]:
    """The last reads, in which a counter's values add up to its total; or those after launches."""
    try:
        readings = _readings(Path(path).read_text(encoding="utf-8-sig"))
        return [it for it in readings if (it.launch is not None) == each_launch]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise Error(f"{os.fspath(path)} is not a whole dump: {error!r}") from error


def _documents(dump: str) -> Iterator[Any]:
    """A pipe receives one for each last read."""
    decoder, at = json.JSONDecoder(), 0
    while True:
        document, at = decoder.raw_decode(dump, dump.index("{", at))
        if document["version"] > NEWEST_VERSION:
            raise Error(
                f"the dump has version {document['version']}, newer than this package reads"
            )
        yield document
        if dump.find("{", at) < 0:
            return


def _readings(dump: str) -> Iterator[Reading]:
    latest: dict[str, Any] = {}
    for document in _documents(dump):
        for reading in document["readings"]:
            for replaced in (reading["id"], reading["id"] + "-missing"):
                latest.pop(replaced, None)
            latest[reading["id"]] = {"pid": document["process"]["pid"], **reading}
    first: dict[tuple[Any, ...], Any] = {}
    for reading in latest.values():
        launch = reading.get("launch") or {}
        for variable in reading["variables"]:
            if launch:
                # Only the first reading after a launch has labels and fields.
                key = (reading["pid"], reading["cuid"], variable["symbol"])
                known = first.setdefault(key, variable)
                variable |= {name: known[name] for name in ("labels", "fields") if name in known}
            yield Reading(
                name=text(variable["name"]),
                unit=text(reading["unit"]),
                kind=variable["kind"],
                point=reading["point"],
                device=reading["device"],
                pid=reading["pid"],
                values=_values(variable) if "values" in variable else None,
                missing=variable.get("missing"),
                labels=tuple(map(label, variable.get("labels", ()))),
                launch=launch.get("number"),
                kernel=text(launch["kernel"]) if launch.get("kernel") else None,
            )


def _values(variable: Any) -> Array:
    dtype, numbers = stored_type(variable), variable["values"]
    if dtype.names is None:
        return np.array(numbers, dtype)
    values = np.zeros(len(numbers) // len(dtype.names), dtype)
    for index, name in enumerate(dtype.names):
        values[name] = np.array(numbers[index :: len(dtype.names)], dtype[name])
    return values
