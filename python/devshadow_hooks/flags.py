"""The bytes that kernels set on the GPU, and reading them.

A *flag* stands for some arcs. A kernel finds its flags through a pointer in constant memory, so
those of a whole context lie together: one copy reads them all, even after a kernel is unloaded.
"""

import os
import re
import threading
from dataclasses import dataclass, field

from . import driver, notices
from .kernels import Arc, Arcs, Function

POINTER = "__devshadow_flags"

_CHUNK_SIZE = 1 << 20

Meaning = tuple[Function | None, list[Arc]]


def setter(number: int) -> str:
    """PTX that sets a flag if `$1` is not zero. Stores to one address queue up, and loads do not."""
    return (
        "{ .reg .pred p; .reg .b32 flag; .reg .b64 all; "
        f"ld.const.u64 all, [{POINTER}]; ld.global.ca.u8 flag, [all+{number}]; "
        "setp.ne.b32 p, $1, 0; setp.eq.and.b32 p, flag, 0, p; "
        f"@p st.global.u8 [all+{number}], 1; mov.b32 $0, 0; }}"
    )


def declarations(count: int) -> str:
    """A kernel that is loaded where no hook sees it sets flags of its own."""
    spare = f"{POINTER}_spare"
    return f".global .b8 {spare}[{count}];\n.visible .const .align 8 .u64 {POINTER} = {spare};\n"


@dataclass
class _Chunk:
    address: int
    # For each flag that is in use: what its kernel was compiled from, and what it stands for.
    flags: list[tuple[object, Meaning]] = field(default_factory=list)


@dataclass
class _Context:
    stream: driver.Stream
    chunks: list[_Chunk] = field(default_factory=list)

    def read(self, into: Arcs, ignored: object) -> None:
        driver.wait_for_context()
        for chunk in self.chunks:
            # Another thread's kernel may be setting the other flags by now, so those stay.
            for run in re.finditer(b"\x01+", self.stream.read(chunk.address, len(chunk.flags))):
                self.stream.zero(chunk.address + run.start(), len(run[0]))
                for owner, (function, arcs) in chunk.flags[run.start() : run.end()]:
                    if function and owner is not ignored:
                        into.setdefault(function, set()).update(arcs)


_contexts: dict[tuple[int, int], _Context] = {}
_lock = threading.RLock()


def attach(module: int, owner: object, meanings: list[Meaning]) -> None:
    """Gives a module that has just been loaded in the current context its flags."""
    key = driver.current_context()
    with _lock, driver.within(key[0]):
        pointer = driver.variable(module, POINTER)
        if pointer is None:
            return
        context = _contexts.get(key) or _contexts.setdefault(key, _Context(driver.Stream()))
        if not context.chunks or len(context.chunks[-1].flags) + len(meanings) > _CHUNK_SIZE:
            size = max(_CHUNK_SIZE, len(meanings))
            context.chunks.append(_Chunk(driver.allocate(size)))
            context.stream.zero(context.chunks[-1].address, size)
        chunk = context.chunks[-1]
        context.stream.write(pointer, (chunk.address + len(chunk.flags)).to_bytes(8, "little"))
        chunk.flags += ((owner, meaning) for meaning in meanings)


def take(whose: str, ignored: object = None) -> Arcs:
    """Waits for the GPU, and gives what has run since the last time, less `ignored`'s kernels."""
    arcs: Arcs = {}
    with _lock:
        for key, context in list(_contexts.items()):
            try:
                with driver.within(key[0]):
                    if driver.current_context() != key:
                        raise driver.Error(0, "the GPU was reset")
                    context.read(arcs, ignored)
            except driver.Error as error:
                notices.add(f"the kernel lines of {whose} are lost: {error}")
                if error.status != driver.IS_CAPTURING:
                    del _contexts[key]
    return arcs


def _forget() -> None:
    global _lock
    _lock = threading.RLock()
    _contexts.clear()


# CUDA does not work in a forked child.
os.register_at_fork(after_in_child=_forget)
