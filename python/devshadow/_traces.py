"""Reading traces."""

import json
import os
import struct
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from ._library import Error
from ._types import Array, label, stored_type, text

NEWEST_VERSION = 1
MAGIC = b"DEVTRACE"
RECORDS, ENTRY, END = 1, 2, 3
LARGEST_CHUNK = 1 << 30
# Starts a chunk (kind, size, writer), and a batch in one (stream, count, launch).
START = struct.Struct("<IIQ")


class CutTraceError(Error):
    """The trace's program was killed, ran out of disk or is still writing."""


@dataclass(frozen=True)
class Launch:
    number: int
    kernel: str | None
    """Mangled. Nothing for a graph, and where the GPU runtime cannot tell."""
    grid: tuple[int, ...]
    block: tuple[int, ...]
    is_replay: bool


@dataclass(frozen=True)
class Batch:
    """Records of one stream and one launch."""

    stream: str
    unit: str
    device: int
    pid: int
    launch: Launch | None
    """Nothing if it cannot be known."""
    records: Array
    """A structured array."""
    labels: Mapping[str, Array] = field(repr=False)
    """By field. `batch.labels["site"][batch.records["site"]]` gives each record's."""


@dataclass
class _Process:
    pid: int = 0
    streams: dict[int, tuple[Any, np.dtype[Any], dict[str, Array]]] = field(default_factory=dict)
    launches: dict[int, Launch] = field(default_factory=dict)
    has_ended: bool = False


def read_trace(path: str | os.PathLike[str]) -> Iterator[Batch]:
    """One batch after another, with about a megabyte in memory. Each GPU thread's are in order.

    Lost records are told of with `warnings.warn`. A trace that is cut gives its whole batches, and
    then raises `CutTraceError`.
    """
    processes: dict[int, _Process] = {}
    try:
        with open(path, "rb") as file:
            for kind, writer, body in _chunks(file):
                process = processes.setdefault(writer, _Process())
                process.has_ended = kind == END
                if kind == RECORDS:
                    yield from _batches(process, body)
                elif kind == ENTRY:
                    _note(process, json.loads(body))
                elif kind != END:
                    raise ValueError(f"{kind} is no kind of chunk")
        if not processes or not all(process.has_ended for process in processes.values()):
            raise EOFError
    except EOFError:
        raise CutTraceError(f"{os.fspath(path)} is cut: {CutTraceError.__doc__}") from None
    except (ValueError, LookupError, TypeError, struct.error, RecursionError) as error:
        raise Error(f"{os.fspath(path)} is not a sound trace: {error!r}") from error


def _take(file: BinaryIO, size: int) -> bytes:
    taken = file.read(size)
    if len(taken) < size:
        raise EOFError
    return taken


def _chunks(file: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
    start = file.read(START.size)
    if not start.startswith(MAGIC):
        raise ValueError("it does not start with `DEVTRACE`")
    while start:
        # A crash can leave zeros where the file had grown.
        if len(start) < START.size or not any(start):
            raise EOFError
        kind, size, writer = START.unpack(start)
        # Each process that writes to a pipe starts with a header, whose version stands here.
        if start.startswith(MAGIC):
            if writer > NEWEST_VERSION:
                raise Error(f"the trace has version {writer}, newer than this package reads")
            _take(file, 8)
        elif size > LARGEST_CHUNK:
            raise ValueError(f"a chunk has {size} bytes")
        else:
            yield kind, writer, _take(file, size)
        start = file.read(START.size)


def _note(process: _Process, entry: Any) -> None:
    ((kind, it),) = dict(entry).items()
    if kind == "process":
        process.pid = it["pid"]
    elif kind == "stream":
        labelled = (member for member in it["fields"] if "labels" in member)
        labels = {
            text(member["name"]): np.array([label(one) for one in member["labels"]], object)
            for member in labelled
        }
        process.streams[it["id"]] = (it, stored_type(it), labels)
    elif kind == "launch":
        kernel = text(it["kernel"]) if it["kernel"] else None
        shape = tuple(it["grid"]), tuple(it["block"])
        process.launches[it["number"]] = Launch(it["number"], kernel, *shape, it["replay"])
    elif kind == "lost":
        name = text(process.streams[it["stream"]][0]["name"])
        what = "some records may be" if it["count"] is None else f"{it['count']} records are"
        warnings.warn(f"{what} lost from `{name}`: {it['why']}", stacklevel=3)


def _batches(process: _Process, chunk: bytes) -> Iterator[Batch]:
    """The library's batches can be a single warp's, so those of one stream and launch are joined."""
    pieces: dict[tuple[int, int], bytearray] = {}
    was_known: dict[int, bool] = {}
    at, view = 0, memoryview(chunk)
    while at < len(chunk):
        stream, count, launch = START.unpack_from(chunk, at)
        start, at = at + START.size, at + START.size + count * process.streams[stream][1].itemsize
        if at > len(chunk):
            raise ValueError("a batch runs past the end of its chunk")
        # A thread's launch can become unknown and then known again, and its order must hold.
        if was_known.get(stream, launch != 0) != (launch != 0):
            yield from _joined(process, pieces)
        was_known[stream] = launch != 0
        pieces.setdefault((stream, launch), bytearray()).extend(view[start:at])
    yield from _joined(process, pieces)


def _joined(process: _Process, pieces: dict[tuple[int, int], bytearray]) -> Iterator[Batch]:
    for (stream, launch), records in pieces.items():
        it, dtype, labels = process.streams[stream]
        yield Batch(
            stream=text(it["name"]),
            unit=text(it["unit"]),
            device=it["device"],
            pid=process.pid,
            launch=process.launches[launch] if launch else None,
            records=np.frombuffer(records, dtype),
            labels=labels,
        )
    pieces.clear()
