from pathlib import Path

import cupy

NEGATE = r"""
extern "C" __global__ void negate(float *cells, int count) {
  for (int at = threadIdx.x; at < count; at += blockDim.x) {
    if (cells[at] > 0)
      cells[at] = -cells[at];
    else
      cells[at] = 12345; // NEVER
  }
}
"""


def test_string():
    cells = cupy.ones(2000, "float32")
    cupy.RawKernel(NEGATE, "negate")((1,), (1024,), (cells, 2000))
    assert cells.sum() == -2000


def test_file():
    code = Path(__file__).with_name("scale.cu").read_text()
    module, cells = cupy.RawModule(code=code, name_expressions=["scale<int>"]), cupy.ones(40, "i")
    module.get_function("scale<int>")((2,), (32,), (cells, 40))
    assert cells.sum() == 80
