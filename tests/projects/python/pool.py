"""`pool.py CASE` is correct, and `pool.py CASE bad` has one memory error in an array of CuPy's."""

import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, c_void_p

import cupy

case, is_bad = sys.argv[1], len(sys.argv) > 2
early = cupy.empty(10, "i")
library = CDLL("./libchecked.so")


def churn(count):
    cells = cupy.empty(count, "i")
    library.put(c_void_p(cells.data.ptr), count - 1)


list(ThreadPoolExecutor(4).map(churn, range(1, 2000)))
late = cupy.empty(10, "i")
address = c_void_p((early if case == "early" else late).data.ptr)
if case == "freed" and is_bad:
    del late
library.put(address, 9 + (is_bad and case != "freed"))
cupy.cuda.Device().synchronize()
print("passed")
