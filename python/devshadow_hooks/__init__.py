"""What devshadow adds to a Python process. Each interpreter imports this, so it loads little.

| Module            | Job                                                             |
|-------------------|-----------------------------------------------------------------|
| `imports`         | Running a function when a module has been imported              |
| `notices`         | What the user is told of a measurement                          |
| `driver`          | The few calls of CUDA's driver that are needed                  |
| `kernels`         | The source of each kernel function, and the arcs that it has    |
| `flags`           | The bytes that kernels set on the GPU, and reading them         |
| `triton_compiler` | All that touches Triton: making its kernels set flags           |
| `inductor`        | All that touches PyTorch: measuring under `torch.compile`       |
| `measurement`     | Starting to measure, and handing the arcs to those who listen   |
| `coverage_py`     | The listener for coverage.py                                    |
| `cov_command`     | The listener for `devshadow cov`                                |
| `cupy_pool`       | Telling `--sanitize=address` the bounds of CuPy's arrays        |
| `pytest_plugin`   | Failing a test for its findings, and reading its flags          |

It is imported before pytest is, which warns of that unless it is told PYTEST_DONT_REWRITE.
"""

import os
import sys

_has_started = False


def start() -> None:
    """Changes nothing until coverage is measured, or unless `devshadow` has started the process."""
    global _has_started
    if _has_started:
        return
    _has_started = True
    from .imports import when_imported

    def follow(name: str, own: str) -> None:
        def install() -> None:
            __import__(f"{__name__}.{own}")
            sys.modules[f"{__name__}.{own}"].install()

        when_imported(name, install)

    follow("coverage", "coverage_py")
    if "DEVSHADOW_COVERAGE_NOTES" in os.environ:
        follow("triton", "cov_command")
    if "DEVSHADOW_FINDINGS" in os.environ:
        follow("cupy.cuda", "cupy_pool")
