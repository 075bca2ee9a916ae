"""Times three Triton kernels. It is run plain, and under coverage.py."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(out: tl.tensor, rows: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(rows + at, columns < width, -float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), columns < width)


@triton.jit
def product(
    c: tl.tensor, a: tl.tensor, b: tl.tensor, n: tl.tensor, TILE: tl.constexpr, STEP: tl.constexpr
) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    inner, total = tl.arange(0, STEP), tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, STEP):
        left = tl.load(a + rows * n + k + inner[None, :])
        total = tl.dot(left, tl.load(b + (k + inner[:, None]) * n + columns), total)
    tl.store(c + rows * n + columns, total.to(tl.float16))


@triton.jit
def attention(
    out: tl.tensor, q: tl.tensor, k: tl.tensor, v: tl.tensor, length: tl.tensor, TILE: tl.constexpr
) -> None:
    """Causal, with heads of `TILE` numbers."""
    across, first = tl.arange(0, TILE), tl.program_id(0) * TILE
    tile = tl.program_id(1) * length * TILE + across[:, None] * TILE + across[None, :]
    queries = tl.load(q + tile + first * TILE)
    top, weight = tl.full((TILE,), -1e30, tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, first + TILE, TILE):
        scores = tl.dot(queries, tl.load(k + tile + start * TILE).T)
        if start == first:
            scores = tl.where(across[:, None] >= across[None, :], scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        powers, decay = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        values = tl.load(v + tile + start * TILE)
        total = tl.dot(powers.to(tl.float16), values, total * decay[:, None])
        top, weight = new_top, weight * decay + tl.sum(powers, 1)
    tl.store(out + tile + first * TILE, (total / weight[:, None]).to(tl.float16))


out, x, y, z = (torch.randn(4096 * 4096, device="cuda", dtype=torch.half) for _ in range(4))
for name, launch in {
    "softmax": lambda: softmax[(16384,)](out, x, 1024, 1024),
    "product": lambda: product[(32, 32)](out, x, y, 4096, 128, 64),
    "attention": lambda: attention[(64, 64)](out, x, y, z, 4096, 64),
}.items():
    # In a graph, so that coverage.py's tracing of the host is not what is timed.
    print(f"triton-{name}", triton.testing.do_bench_cudagraph(launch, return_mode="median"))
