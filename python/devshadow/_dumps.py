"""Reading dumps."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._library import Error
from ._types import SCALARS, Array, Kind, element_type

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


def load_dump(path: str | os.PathLike[str]) -> list[Reading]:
    """What `devshadow show` lists. The readings of a counter add up to its total."""
    try:
        return list(_readings(Path(path).read_text(encoding="utf-8-sig")))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise Error(f"{os.fspath(path)} is not a whole dump: {error!r}") from error


def _documents(text: str) -> Iterator[Any]:
    """A pipe receives one for each last read."""
    decoder, at = json.JSONDecoder(), 0
    while True:
        document, at = decoder.raw_decode(text, text.index("{", at))
        if document["version"] > NEWEST_VERSION:
            raise Error(
                f"the dump has version {document['version']}, newer than this package reads"
            )
        yield document
        if text.find("{", at) < 0:
            return


def _readings(text: str) -> Iterator[Reading]:
    latest: dict[str, Any] = {}
    for document in _documents(text):
        for reading in document["readings"]:
            for replaced in (reading["id"], reading["id"] + "-missing"):
                latest.pop(replaced, None)
            latest[reading["id"]] = {"pid": document["process"]["pid"], **reading}
    for reading in latest.values():
        for variable in reading["variables"]:
            yield Reading(
                name=_text(variable["name"]),
                unit=_text(reading["unit"]),
                kind=variable["kind"],
                point=reading["point"],
                device=reading["device"],
                pid=reading["pid"],
                values=_values(variable) if "values" in variable else None,
                missing=variable.get("missing"),
            )


def _text(name: str | list[int]) -> str:
    return name if isinstance(name, str) else os.fsdecode(bytes(name))


def _values(variable: Any) -> Array:
    element, numbers = variable["type"], variable["values"]
    if isinstance(element, str):
        return np.array(numbers, SCALARS[element])
    fields = [(field["offset"], field["type"]) for field in element["fields"]]
    dtype = element_type(element["size"], fields)
    if dtype.names is None:
        return np.array(numbers, dtype)
    values = np.zeros(len(numbers) // len(fields), dtype)
    for index, name in enumerate(dtype.names):
        values[name] = np.array(numbers[index :: len(fields)], dtype[name])
    return values
