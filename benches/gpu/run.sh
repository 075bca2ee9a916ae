#!/bin/sh
# Runs the programs that `scripts/bench --gpu` built beside this file, and prints their ratios.
set -eu
cd "$(dirname "$0")"
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
export LLVM_PROFILE_FILE=/dev/null
: >times
seq 1000 | gzip | head -c 1024 >input
for program in plain-kernels batched-kernels plain-cub batched-cub plain-cutlass batched-cutlass \
  plain-memory address-memory address-cub address-cutlass checked-memory checked-cub checked-cutlass \
  memcheck-kernels memcheck-memory memcheck-cub memcheck-cutlass \
  atomic batched_marker atomic_marker sanitized nvcc clang checkpoints library preloaded streams trace \
  stock-fuzzer guided-fuzzer unflagged-kernels flagged-kernels unflagged-cub flagged-cub; do
  case $program in
  preloaded) ./devshadow run --dump /dev/null ./preloaded ;;
  memcheck-*) compute-sanitizer/compute-sanitizer --log-file memcheck.log "./plain-${program#*-}" ;;
  # Thrust binds null references, which is no news here.
  sanitized | checked-*) UBSAN_OPTIONS=log_path=findings:exitcode=0 "./$program" ;;
  trace) DEVSHADOW_TRACE=trace ./streams ;;
  # Each starts from a full input and keeps long ones, so that both give the kernel the same work.
  *-fuzzer) "./$program" -seed=1 -seed_inputs=input -len_control=0 -reduce_inputs=0 -runs=200000 -max_len=1024 2>fuzzer.log ;;
  *) "./$program" ;;
  esac >one
  sed "s/^/${program%-*}:/" one >>times
done
if python3 -c 'import coverage, torch, triton'; then
  python3 triton_kernels.py | sed 's/^/plain:/' >>times
  ./devshadow run -- python3 -m coverage run triton_kernels.py | sed 's/^/covered:/' >>times
else
  echo "NOT RUN: Triton's kernels, which need coverage.py, PyTorch and Triton"
fi
awk '
  function ratio(what, ours, peer, target) {
    printf "%-34s %9.4f ms / %9.4f ms = %8.3f   %s\n", what, time[ours], time[peer], time[ours] / time[peer],
      target ? (time[ours] <= target * time[peer] ? "target " : "MISSES ") target : ""
  }
  # Notes the geometric mean of a side, over a list from `first` on.
  function mean(side, list, first, last,    i, sum) {
    for (i = first; i <= last; ++i)
      sum += log(time[side ":" list[i]])
    time[side ":mean"] = exp(sum / (last - first + 1))
    return side ":mean"
  }
  { time[$1] = $2 }
  sub(/^plain:cu/, "cu", $1) { packaged[++count] = $1 }
  END {
    split("saxpy matmul mandelbrot sort branchy", kernels)
    split("1.11 1.03 1.4 1.4 2", targets)
    for (i = 1; i <= 5; ++i) {
      ratio("coverage of " kernels[i], "batched:" kernels[i], "plain:" kernels[i], targets[i])
      ratio("  with an atomic add per hit", "atomic:" kernels[i], "plain:" kernels[i])
      ratio("block-counter as a `counter`", "batched_marker:" kernels[i], "plain:" kernels[i])
      ratio("  beside coverage", "batched_marker:" kernels[i], "batched:" kernels[i], 1.5)
      ratio("  as it is written", "atomic_marker:" kernels[i], "plain:" kernels[i])
    }
    split("1.1 2.5 1.1 2", targets)
    for (i = 1; i <= 5; ++i) {
      ratio("undefined on " kernels[i], "sanitized:" kernels[i], "plain:" kernels[i], targets[i])
      ratio("  compute-sanitizer", "memcheck:" kernels[i], "plain:" kernels[i])
    }
    for (i = 1; i <= count; ++i)
      ratio("coverage of " packaged[i], "batched:" packaged[i], "plain:" packaged[i], 1.6)
    ratio("  their geometric mean", mean("batched", packaged, 1, count), mean("plain", packaged, 1, count), 1.15)
    own = split("memory-saxpy memory-naive memory-tiled memory-launches memory-sparse memory-chase", all)
    split("1.1 1.1 1.1 1.1 1.25 2.2", targets)
    for (i = 1; i <= own + count; ++i) {
      name = all[i] = i <= own ? all[i] : packaged[i - own]
      ratio("address on " name, "address:" name, "plain:" name, i <= own ? targets[i] : 2.5)
      ratio("  a bare --sanitize", "checked:" name, "plain:" name)
      ratio("  compute-sanitizer", "memcheck:" name, "plain:" name)
    }
    ratio("address, mean of CUB and CUTLASS", mean("address", packaged, 1, count), mean("plain", packaged, 1, count), 1.4)
    ratio("--sanitize / compute-sanitizer", mean("checked", all, 1, own + count), mean("memcheck", all, 1, own + count), 1 / 15)
    for (i = 1; i <= 5 + count; ++i) {
      name = i <= 5 ? kernels[i] : packaged[i - 5]
      if (("flagged:" name) in time) ratio("line flags in " name, "flagged:" name, "unflagged:" name, 20)
    }
    split("triton-softmax triton-product triton-attention", names)
    for (i = 1; ("covered:" names[i]) in time; ++i)
      ratio("coverage of " names[i], "covered:" names[i], "plain:" names[i], 1.05)
    ratio("1,000 waits / without checkpoints", "checkpoints:wait", "checkpoints:bare-wait")
    ratio("managed counter / nvcc", "clang:managed", "nvcc:managed", 1.05)
    ratio("100 launches / without library", "library:launch", "library:bare-launch", 1.02)
    ratio("100 launches / without `run`", "preloaded:launch", "preloaded:bare-launch", 1.03)
    ratio("snapshot / one plain copy", "library:snapshot", "library:plain-copy", 2)
    ratio("  the first", "library:first-snapshot", "library:plain-copy")
    ratio("  reading the manifest", "library:manifest", "library:plain-copy")
    ratio("  one by one", "library:one-by-one", "library:plain-copy")
    ratio("records to a callback / one copy", "streams:callback", "streams:copy-engine", 1 / 0.75)
    ratio("  through one ring", "streams:one-ring", "streams:copy-engine")
    ratio("records to a file / plain writes", "trace:file", "trace:disk", 1 / 0.8)
    ratio("records to no one / empty kernel", "streams:unheard", "streams:empty")
    ratio("a fuzzed input / with no feedback", "guided:input", "stock:input", 1 / 0.8)
  }' times
for program in guided-fuzzer stock-fuzzer; do
  HAS_BUG=1 "./$program" -seed=1 -max_len=1024 -max_total_time=10 -print_final_stats=1 >fuzzer.log 2>&1 && outcome=misses || outcome=finds
  echo "$program $outcome the bug after $(sed -n 's/stat::number_of_executed_units: *//p' fuzzer.log) inputs"
done
sh faults.sh
