// Kernels from CUB on which coverage is timed.
#include "timing.h"

#include <cub/cub.cuh>

constexpr int SIZE = 1 << 25;

__global__ void fill(unsigned *keys, int *offsets) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  keys[i] = Scramble()(i);
  if (i <= SIZE / 4096)
    offsets[i] = i * 4096;
}

struct IsOdd {
  __device__ bool operator()(unsigned key) const { return key >> 9 & 1; }
};

struct Less {
  __device__ bool operator()(unsigned one, unsigned other) const { return one < other; }
};

int main() {
  unsigned *in, *out;
  int *offsets, *counts;
  void *scratch;
  size_t room = 16ull * SIZE;
  check(cudaMalloc(&in, 4 * SIZE) || cudaMalloc(&out, 4 * SIZE) || cudaMalloc(&scratch, room));
  check(cudaMalloc(&offsets, SIZE) || cudaMalloc(&counts, 4096));
  auto time = [&](const char *name, auto work) {
    time_on_gpu(name, [&] { fill<<<SIZE / 256, 256>>>(in, offsets); }, [&] { check(work()); });
  };
  using namespace cub;
  time("cub-reduce", [&] { return DeviceReduce::Sum(scratch, room, in, out, SIZE); });
  time("cub-scan", [&] { return DeviceScan::ExclusiveSum(scratch, room, in, out, SIZE); });
  time("cub-select", [&] { return DeviceSelect::If(scratch, room, in, out, counts, SIZE, IsOdd()); });
  time("cub-histogram", [&] {
    return DeviceHistogram::HistogramEven(scratch, room, (unsigned char *)in, counts, 257, 0, 256, 4 * SIZE);
  });
  time("cub-segments", [&] { return DeviceSegmentedReduce::Sum(scratch, room, in, out, SIZE / 4096, offsets, offsets + 1); });
  time("cub-merge-sort", [&] { return DeviceMergeSort::SortKeys(scratch, room, in, SIZE / 4, Less()); });
}
