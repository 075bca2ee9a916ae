"""Counts how often each basic block of a Triton kernel runs.

    devshadow run -- python count_blocks.py block-counter.so

`opt` and `devshadow` must be on the PATH, and be for an LLVM that reads this Triton's IR:
LLVM 22 for Triton 3.6.
"""

import hashlib
import subprocess
import sys
from pathlib import Path
from typing import Any

import devshadow
import torch
import triton
import triton.language as tl

PLUGIN = Path(sys.argv[1]).resolve()


def instrument(module: str) -> str:
    # Triton's module has no triple, and the pass looks for one.
    count = ["opt", f"-load-pass-plugin={PLUGIN}", "-passes=block-counter"]
    for command in ([*count, "-mtriple=nvptx64-nvidia-cuda"], ["devshadow", "rewrite"]):
        step = subprocess.run(
            [*command, "-S"], input=module, stdout=subprocess.PIPE, text=True, check=True
        )
        module = step.stdout
    return module


def stage_hook(*arguments: Any) -> tuple[str, str] | None:
    if not arguments:
        # Later versions of Triton ask what to add to its cache key.
        return "", ""
    stages = arguments[1]
    lower = stages["llir"]
    stages["llir"] = lambda source, metadata: instrument(str(lower(source, metadata)))
    return None


triton.knobs.runtime.add_stages_inspection_hook = stage_hook
# A plain run must not find these kernels in its cache, nor this run a plain one.
digest = hashlib.sha256(PLUGIN.read_bytes()).hexdigest()[:16]
triton.knobs.cache.dir = f"{triton.knobs.cache.dir}-{digest}"


@triton.jit
def scale(pointer: tl.tensor, rounds: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(pointer + at)
    if tl.program_id(0) == 3:
        for _ in range(rounds):
            values *= 2
    tl.store(pointer + at, values)


data = torch.ones(8 * 128, device="cuda")
scale[(8,)](data, 5, 128)
print("sum", data.sum().item())
print("block_counts", devshadow.variable("block_counts").read())
