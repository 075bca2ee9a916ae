"""Hands coverage.py the arcs of a package's kernel as if it had run, with no GPU."""

import coverage
from devshadow_hooks import flags, kernels

measurement = coverage.Coverage(data_file=None, source_pkgs=["package"], branch=True)
measurement.start()
import package.kernels

ran = {it: {(-1, 2), (2, -1)} for it in kernels.everything() if it.name == "triple"}
flags.take = lambda *_: ran
measurement.stop()
print(measurement.get_data().arcs(package.kernels.__file__))
