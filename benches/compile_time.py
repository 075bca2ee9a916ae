"""Compile-time and tool benchmarks, each a ratio to a peer in the same run.

Run through scripts/bench, which puts the tools on the PATH.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import reports

ROOT = Path(__file__).resolve().parent.parent
PRODUCTS, SDK = Path(sys.argv[1]), Path(sys.argv[2])

CLANG = ["clang++", "-O2", "-std=c++17", "-w", f"--cuda-path={SDK}", "--offload-arch=sm_90"]
DEVSHADOW = f"-fpass-plugin={PRODUCTS}/libdevshadow.so"
INJECT = f"-fpass-plugin={PRODUCTS}/test-passes.so"


@dataclass
class Cost:
    seconds: float
    # Of the largest process that the command ran.
    megabytes: float


def measure(command: list[str]) -> Cost:
    start = time.perf_counter()
    # Not wait4: a child's peak starts at that of this process.
    timed = ["/usr/bin/time", "--format=%M", "--output=peak", *command]
    subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
    return Cost(time.perf_counter() - start, int(Path("peak").read_text()) / 1024)


def compare(ours: list[str], peer: list[str], runs: int) -> tuple[Cost, Cost]:
    """The medians of runs that take turns."""
    rounds = [(measure(ours), measure(peer)) for _ in range(runs)]

    def median(side: int) -> Cost:
        costs = [pair[side] for pair in rounds]
        return Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
        )

    return median(0), median(1)


def report(what: str, ours: float, peer: float, unit: str, target: float) -> None:
    verdict = "target" if ours <= target * peer else "MISSES"
    ratio = f"{ours:9.3f} / {peer:9.3f} {unit:3} = {ours / peer:7.4f}"
    print(f"{what:46} {ratio}   {verdict} {target:.3g}", flush=True)


def report_costs(what: str, costs: tuple[Cost, Cost], targets: tuple[float, float]) -> None:
    report(f"{what}: time", costs[0].seconds, costs[1].seconds, "s", targets[0])
    report(f"{what}: memory", costs[0].megabytes, costs[1].megabytes, "MB", targets[1])


def instructions(command: list[str]) -> float:
    """In billions, over the command and all that it runs."""
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"]
    counted = [*counter, "--cachegrind-out-file=/dev/null", *command]
    log = subprocess.run(counted, stderr=subprocess.PIPE, text=True, check=True).stderr
    counts = re.findall(r"I\s+refs:\s+([\d,]+)", log)
    return sum(int(count.replace(",", "")) for count in counts) / 1e9


def thrust() -> None:
    source = ROOT / "tests/programs/thrust.cu"
    Path("counter.cu").write_text(
        f'#include "{source}"\n'
        'extern "C" __device__ void *pass_variable(const char *) noexcept;\n'
        '__global__ void k() { ++*(long *)pass_variable("@hits = addrspace(1) global i64 0"); }\n'
    )
    for what, flags in [("nothing", [str(source)]), ("one counter", [INJECT, "counter.cu"])]:
        command = [*CLANG, "-c", "-o", "out.o", *flags]
        ours, peer = instructions([*command, DEVSHADOW]), instructions(command)
        report(f"Thrust, exposing {what}: instructions", ours, peer, "G", 1.01)


def compile_counters(count: int) -> list[str]:
    Path(f"{count}.cu").write_text(
        'extern "C" __device__ void pass_counters(int) noexcept;\n'
        f"__global__ void k() {{ pass_counters({count}); }}\nint main() {{}}\n"
    )
    return [*CLANG, INJECT, DEVSHADOW, "-c", f"{count}.cu"]


def many_variables() -> None:
    count = 100_000
    lines = (f"__device__ unsigned long long c{index} = {index};\n" for index in range(count))
    Path("source.cu").write_text("".join(lines) + "__global__ void k() {}\nint main() {}\n")
    costs = compare(compile_counters(count), [*CLANG, "-c", "source.cu"], runs=1)
    report_costs("100,000 pass-made / in source", costs, (1 / 10, 1 / 3))

    # What no plugin could save: reading CUDA's headers, and assembling the variables.
    subprocess.run([*compile_counters(count), "--cuda-device-only", "-S", "-o", "ptx"], check=True)
    steps = [*CLANG, INJECT, "-c", f"{count}.cu"], ["ptxas", "-arch=sm_90", "ptx", "-o", "cubin"]
    floor = sum(measure(step).seconds for step in steps)
    report("  the headers and ptxas alone: time", floor, costs[1].seconds, "s", 1 / 10)


def growth() -> None:
    costs = compare(compile_counters(100_000), compile_counters(10_000), runs=3)
    report_costs("compile 100,000 / 10,000", costs, (12, 12))
    large, small = (["devshadow", "check", f"{count}.o"] for count in (100_000, 10_000))
    report_costs("check 100,000 / 10,000", compare(large, small, runs=9), (12, 12))


def branches() -> None:
    for count in (150, 300, 600):
        lines = (f"if (a[i + {n}] > {n}) a[i * {n + 2}] += i * end;\n" for n in range(count))
        loop = "for (int i = threadIdx.x; i < end; i += 32)"
        Path("k.cu").write_text(
            f"__global__ void k(int *a, int end) {{ {loop} {{{''.join(lines)}}} }}"
        )
        plain = [*CLANG, "-c", "k.cu"]
        ours, peer = compare(["devshadow", "cc", "--sanitize=undefined", *plain], plain, runs=3)
        report(f"undefined / plain, {count} branches: time", ours.seconds, peer.seconds, "s", 3)


def rewrite() -> None:
    counter = f"-fpass-plugin={PRODUCTS}/block-counter.so"
    emit = [*CLANG, "-O0", "-g", counter, "--cuda-device-only", "-emit-llvm", "-c"]
    subprocess.run([*emit, str(ROOT / "tests/programs/thrust.cu"), "-o", "in.bc"], check=True)
    ours, peer = compare(
        ["devshadow", "rewrite", "in.bc", "-o", "out.bc"],
        ["opt", "-passes=verify", "in.bc", "-o", "out.bc"],
        runs=11,
    )
    size = Path("in.bc").stat().st_size / 1e6
    report(f"rewrite / opt on {size:.1f} MB: time", ours.seconds, peer.seconds, "s", 1.1)


def inspect() -> None:
    library = str(next((SDK / "lib64").glob("libcurand.so.*")).resolve())
    commands = ["devshadow", "inspect", "--json", library], ["cuobjdump", "-symbols", library]
    listing, symbols = (subprocess.check_output(command, text=True) for command in commands)
    listed = {row["symbol"] for row in json.loads(listing)["variables"]}
    # cuobjdump also lists shared memory, kernel parameters and what is not defined.
    defined = re.findall(r"^STT_OBJECT\s+\S+\s+STV_DEFAULT +(\S+)$", symbols, re.MULTILINE)
    if not listed or listed != set(defined):
        sys.exit(f"the variables differ: {sorted(listed ^ set(defined))[:20]}")
    ours, peer = compare(*commands, runs=5)
    what = f"inspect / cuobjdump, {len(listed)} variables: time"
    report(what, ours.seconds, peer.seconds, "s", 1)


def coverage_build() -> None:
    command = [*CLANG, "-c", str(ROOT / "tests/programs/thrust.cu")]
    ours, peer = compare(["devshadow", "cc", "--coverage", *command], command, runs=3)
    report("--coverage / plain, a Thrust file: time", ours.seconds, peer.seconds, "s", 1.5)


def coverage_report() -> None:
    """Ours also runs the program and reads its raw profile. The peer starts from a merged one."""
    small, large = (reports.build(files) for files in (100, 1000))
    subprocess.run([large], env={"LLVM_PROFILE_FILE": "app.profraw"}, check=True)
    subprocess.run(["llvm-profdata", "merge", "app.profraw", "-o", "app.profdata"], check=True)
    show = ["llvm-cov", "show", "--format=html", "--instr-profile=app.profdata", "-o", "theirs"]
    cov = ["devshadow", "cov", "--html", "ours", "--"]
    ours, peer = compare([*cov, str(large)], [*show, str(large)], runs=5)
    report("cov / llvm-cov on 1,000 files: time", ours.seconds, peer.seconds, "s", 1)
    costs = compare([*cov, str(large)], [*cov, str(small)], runs=5)
    report_costs("cov on 1,000 files / 100", costs, (12, 12))


def beside_nvcc() -> None:
    cutlass = f"-I{SDK.parent}/cutlass/include"
    flags = ["-O3", "-std=c++17", "-w", "-arch=sm_90", "--expt-relaxed-constexpr", cutlass, "-c"]
    real = str((SDK / "bin/nvcc").resolve())
    for name in ["cub", "cutlass"]:
        words = [*flags, str(ROOT / f"benches/gpu/{name}.cu")]
        for tool, target in [("--coverage", 1.25), ("--sanitize", 2)]:
            build = ["devshadow", "build", tool, "--", "nvcc", *words]
            ours, peer = compare(build, [real, *words], runs=3)
            report(f"build {tool} / nvcc, {name}: time", ours.seconds, peer.seconds, "s", target)


BENCHMARKS: list[Callable[[], None]] = [
    many_variables,
    growth,
    branches,
    coverage_build,
    beside_nvcc,
    coverage_report,
    rewrite,
    inspect,
    thrust,
]

if __name__ == "__main__":
    by_name = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if not set(sys.argv[3:]) <= set(by_name):
        sys.exit(f"the benchmarks are {', '.join(by_name)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[3:] or by_name:
            by_name[name]()
