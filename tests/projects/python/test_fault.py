import torch
import triton
import triton.language as tl


@triton.jit
def put(cell, index):
    if index == 0:
        tl.store(cell, 1)
    else:
        tl.store(cell + index, 2)  # NEVER


def test_before():
    put[(1,)](torch.zeros(1, device="cuda"), 0)


def test_fault():
    put[(1,)](torch.zeros(1, device="cuda"), 1 << 40)
