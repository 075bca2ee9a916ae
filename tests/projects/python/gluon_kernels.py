from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def increase(cells, count):
    at = gl.arange(0, 128, layout=gl.BlockedLayout([1], [32], [4], [0]))
    for step in range(count):
        if step > 50:
            gl.store(cells + at, 0)  # NEVER
        gl.store(cells + at, gl.load(cells + at) + 1)
