"""Compiles with NVRTC and loads the result, as any library would. It launches nothing."""

import sys
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p, create_string_buffer
from pathlib import Path

nvrtc, driver = CDLL(sys.argv[1]), CDLL("libcuda.so.1")

PIECES = [
    "  cells[threadIdx.x + blockDim.x * blockIdx.x] = 0;",
    "  cells[threadIdx.y + blockDim.y * blockIdx.y] = 1;",
    'extern "C" __global__ void generated(int *cells) {',
]


def load(text, instance=None):
    program, size = c_void_p(), c_size_t()
    assert not nvrtc.nvrtcCreateProgram(byref(program), text.encode(), b"a.cu", 0, None, None)
    assert not (instance and nvrtc.nvrtcAddNameExpression(program, instance))
    assert not nvrtc.nvrtcCompileProgram(program, 1, byref(c_char_p(b"-arch=sm_90")))
    assert not nvrtc.nvrtcGetCUBINSize(program, byref(size))
    cubin = create_string_buffer(size.value)
    assert not nvrtc.nvrtcGetCUBIN(program, cubin)
    assert not nvrtc.nvrtcDestroyProgram(byref(program))
    assert b"devshadow" not in cubin.raw, "a cache would keep the flags"
    assert not driver.cuModuleLoadData(byref(c_void_p()), cubin)


context = c_void_p()
assert not (driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(byref(context), 0))
assert not driver.cuCtxSetCurrent(context)
load("// A library's own first line.\n" + Path("scale.cu").read_text(), b"scale<int>")
load(Path("test_cupy.py").read_text().split('"""')[1])
load("\n".join([*reversed(PIECES), "}"]))
load("__global__ void of_a_library(int *p) { *p = 1; }".replace("p", "pointer"))
