"""Compiles kernels with no GPU, and describes each. Coverage starts `early` or `late`."""

import json
import sys

import coverage

measurement = coverage.Coverage(data_file=None)
if "early" in sys.argv:
    measurement.start()
import kernels
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

if "late" in sys.argv:
    measurement.start()


@triton.jit
def specialised(c, a, b, n):
    total = tl.zeros((64, 64), tl.float32)
    for k in tl.range(0, n, 64, warp_specialize=True):
        total = tl.dot(a.load([0, k]), b.load([0, k]).T, total)
    tl.store(c + tl.arange(0, 64)[:, None] * n + tl.arange(0, 64)[None, :], total)


def describe(jit, types, constants, kind=triton.compiler.ASTSource):
    signature = dict(zip(jit.arg_names, types + ["constexpr"] * len(constants), strict=True))
    values = dict(zip(jit.arg_names[len(types) :], constants, strict=True))
    aligned = {(it,): [["tt.divisibility", 16]] for it in range(len(types)) if "<" not in types[it]}
    kernel = triton.compile(kind(jit, signature, values, aligned), GPUTarget("cuda", 90, 32))
    ptx, arcs = kernel.asm["ptx"], set()
    if compiler := sys.modules.get("devshadow_hooks.triton_compiler"):
        for number, (function, own) in enumerate(compiler.meanings(kernel)):
            arcs.update(map(function.in_file, own if f"[all+{number}]" in ptx else []))
    return {
        "has_flags": "__devshadow_flags" in ptx,
        "pipeline": [ptx.count("wgmma.mma"), ptx.count("cp.async.cg")],
        "notice": getattr(kernel.metadata, "devshadow_notice", ""),
        "arcs": sorted(arcs),
    }


found = {
    "paths": describe(kernels.paths, ["*fp32", "i32", "i32"], [32, True]),
    "product": describe(kernels.product, ["*fp32", "*fp16", "*fp16", "i32"], [64, False]),
}
if "warp_specialize" in tl.range.__init__.__code__.co_varnames:
    import gluon_kernels
    from triton.experimental.gluon._runtime import GluonASTSource

    tiles = ["tensordesc<fp16[64,64]>"] * 2
    found["specialised"] = describe(specialised, ["*fp32", *tiles, "i32"], [])
    found["gluon"] = describe(gluon_kernels.increase, ["*fp32", "i32"], [], GluonASTSource)
parser = coverage.parser.PythonParser(filename=kernels.__file__)
parser.parse_source()
print(json.dumps(found | {"possible": sorted(parser.arcs())}))
