from ctypes import CDLL, c_void_p

import pytest

library = CDLL("./libchecked.so")
library.allocate.restype = c_void_p


def cells():
    address = library.allocate(10)
    assert address, "the GPU does not work"
    return c_void_p(address)


def test_right():
    library.multiply(cells(), 3)


@pytest.mark.xfail
def test_overflow():
    library.multiply(cells(), 1 << 16)


def test_right_again():
    library.put(cells(), 9)


def test_overrun():
    library.put(cells(), 10)


def test_after_the_fault():
    cells()
