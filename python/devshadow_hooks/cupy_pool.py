"""Telling `--sanitize=address` the bounds of CuPy's arrays.

CuPy's memory hooks are for one thread, so its class of pools is replaced before it makes the first.
"""

import ctypes
import sys
import threading
from typing import Any


def install() -> None:
    cuda: Any = sys.modules["cupy.cuda"]
    library = ctypes.CDLL(None)
    if not hasattr(library, "devshadow_pool_allocated"):
        return
    declare, withdraw = library.devshadow_pool_allocated, library.devshadow_pool_freed
    declare.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
    withdraw.argtypes = ctypes.c_void_p, ctypes.c_void_p
    declare.restype = withdraw.restype = None
    # The identity of the newest block at each address.
    newest: dict[int, int] = {}
    lock, is_finalizing = threading.RLock(), sys.is_finalizing

    class Block:
        """It lives as long as the memory does."""

        def __init__(self, address: int, size: int) -> None:
            self.address, self.stream = address, cuda.get_current_stream()
            with lock:
                newest[address] = id(self)
                declare(address, size, self.stream.ptr)

        def __del__(self) -> None:
            if is_finalizing():
                return
            # The pool has the memory back first, and another thread may have taken it by now.
            with lock:
                if newest.get(self.address) == id(self):
                    del newest[self.address]
                    withdraw(self.address, self.stream.ptr)

    class MemoryPool(cuda.MemoryPool):  # type: ignore[misc]
        __doc__ = cuda.MemoryPool.__doc__

        def malloc(self, size: int) -> Any:
            pointer = super().malloc(size)
            if isinstance(pointer.mem, cuda.memory.PooledMemory):
                pointer.mem.devshadow = Block(pointer.ptr, size)
            return pointer

    cuda.MemoryPool = MemoryPool
