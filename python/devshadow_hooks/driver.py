"""The few calls of CUDA's driver that are needed. They never load it, and never start it."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

_RELAXED_CAPTURE = 2
_NON_BLOCKING = 1
_NOT_FOUND = 500

# The status of a wait while a stream is being captured.
IS_CAPTURING = 900

_library: ctypes.CDLL | None = None


class Error(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


def _call(name: str, *arguments: object) -> None:
    global _library
    try:
        _library = _library or ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        status = getattr(_library, name)(*arguments)
    except (OSError, AttributeError) as error:
        raise Error(0, str(error)) from None
    if status:
        text = c_char_p()
        _library.cuGetErrorString(status, byref(text))
        raise Error(status, text.value.decode() if text.value else f"error {status}")


def current_context() -> tuple[int, int]:
    """Its handle, which a reset keeps, and its identity, which a reset changes."""
    handle, identity = c_void_p(), c_uint64()
    _call("cuCtxGetCurrent", byref(handle))
    _call("cuCtxGetId", handle, byref(identity))
    return handle.value or 0, identity.value


def active_contexts() -> list[int]:
    """The primary context of each device that is in use."""
    count, found = c_int(), []
    try:
        _call("cuDeviceGetCount", byref(count))
    except Error:
        return []
    for device in range(count.value):
        is_active, handle = c_int(), c_void_p()
        _call("cuDevicePrimaryCtxGetState", device, byref(c_uint()), byref(is_active))
        if is_active:
            _call("cuDevicePrimaryCtxRetain", byref(handle), device)
            _call("cuDevicePrimaryCtxRelease_v2", device)
            found.append(handle.value or 0)
    return found


@contextmanager
def within(context: int) -> Iterator[None]:
    """Also lets this thread allocate and copy while it captures a graph."""
    mode = c_int(_RELAXED_CAPTURE)
    _call("cuCtxPushCurrent_v2", c_void_p(context))
    _call("cuThreadExchangeStreamCaptureMode", byref(mode))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent_v2", byref(c_void_p()))
        _call("cuThreadExchangeStreamCaptureMode", byref(mode))


def wait_for_context() -> None:
    _call("cuCtxSynchronize")


def allocate(size: int) -> int:
    address = c_uint64()
    _call("cuMemAlloc_v2", byref(address), c_size_t(size))
    return address.value


def variable(module: int, name: str) -> int | None:
    address = c_uint64()
    try:
        _call("cuModuleGetGlobal_v2", byref(address), None, c_void_p(module), name.encode())
    except Error as error:
        if error.status == _NOT_FOUND:
            return None
        raise
    return address.value


class Stream:
    """It waits for no other stream, and each call waits for it."""

    def __init__(self) -> None:
        self._handle = c_void_p()
        _call("cuStreamCreate", byref(self._handle), _NON_BLOCKING)

    def _run(self, name: str, *arguments: object) -> None:
        _call(name, *arguments, self._handle)
        _call("cuStreamSynchronize", self._handle)

    def read(self, address: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        self._run("cuMemcpyAsync", buffer, c_uint64(address), c_size_t(size))
        return buffer.raw

    def write(self, address: int, data: bytes) -> None:
        self._run("cuMemcpyAsync", c_uint64(address), data, c_size_t(len(data)))

    def zero(self, address: int, size: int) -> None:
        self._run("cuMemsetD8Async", c_uint64(address), 0, c_size_t(size))
