"""Under test_kernels.py, all lines run but those that say NEVER."""

import triton
import triton.language as tl


@triton.jit
def halve(values, count):
    """It is inlined."""
    if count > 1000:
        values -= 7  # NEVER
    return values * 0.5


@triton.jit(noinline=True)
def offset(program):
    if program == 1:
        return program + 10
    return program  # NEVER


@triton.jit
def uncalled(values):
    return -values  # NEVER


@triton.jit
def add(left, right):
    return left + right


@triton.jit
def paths(cells, programs, trips, SIZE: tl.constexpr, SUMS: tl.constexpr):
    program = tl.program_id(0)
    if program >= programs:
        return
    at = cells + program * SIZE + tl.arange(0, SIZE)
    values = tl.load(at)
    if program == 0:
        values += 1
    elif program > 100:
        values = uncalled(values)  # NEVER
    else:
        values += offset(
            program,
        )
    for trip in range(trips):
        if trip % 2 == 1:
            values = halve(values, trips)
    for _ in range(trips, 0):
        values *= 3  # NEVER
    for _ in range(trips, 0, -1):
        values += 2
    for step in tl.static_range(3):
        if step == 5:
            values -= 1  # NEVER
    left = trips
    while left > 1:
        left -= 2
    if SUMS:
        tl.store(at, values + tl.reduce(values, 0, add))
        return
    tl.store(at, values)  # NEVER


@triton.jit
def product(c, a, b, n, TILE: tl.constexpr, SPLIT: tl.constexpr):
    across = tl.arange(0, TILE)
    rows, columns = tl.program_id(0) * TILE + across, tl.program_id(1) * TILE + across
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in tl.range(0, n, TILE):
        left = tl.load(a + rows[:, None] * n + k + across[None, :])
        total = tl.dot(left, tl.load(b + (k + across)[:, None] * n + columns[None, :]), total)
    if SPLIT:
        total *= 2  # NEVER
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@triton.jit
def tuned(cell, SLOW: tl.constexpr):
    value = tl.load(cell)
    if SLOW:
        for _ in range(50000):  # NEVER
            value = tl.cos(value)  # NEVER
    tl.store(cell, value)


@triton.jit
def choose(cell):
    choice = tl.load(cell)
    if choice == 1:
        tl.store(cell, 10)  # captured
    elif choice == 2:
        tl.store(cell, 20)  # replayed
    elif choice == 3:
        tl.store(cell, 30)  # threads
    else:
        tl.store(cell, 40)  # NEVER


@triton.jit
def triple(values):
    return values * 3


@triton.jit
def compiled(out, cells, count, SIZE: tl.constexpr):
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    values = tl.load(cells + at)
    if count < 0:
        values *= 0  # NEVER
    tl.store(out + at, triple(values))
