// A libFuzzer harness whose kernel is so short that the cost of feedback shows. With HAS_BUG in the
// environment, the kernel faults behind an 8-byte value.
#include "timing.h"

#include <cstdint>
#include <cstring>

constexpr int RECORD = 16, MOST = 64 * RECORD;

// Each thread decodes one record: a kind, a length, and a payload.
__global__ void decode(const uint8_t *in, int size, int *out, bool has_bug) {
  if ((threadIdx.x + 1) * RECORD > size)
    return;
  const uint8_t *record = in + threadIdx.x * RECORD;
  int sum = 0, length = min(record[1], 8);
  switch (record[0] % 4) {
  case 0:
    for (int i = 0; i < length; ++i)
      sum += record[8 + i];
    break;
  case 1:
    for (int i = 0; i < length && record[8 + i] >= '0' && record[8 + i] <= '9'; ++i)
      sum = sum * 10 + record[8 + i] - '0';
    break;
  case 2:
    sum = record[2] > record[3] ? record[4] : -record[5];
    break;
  default:
    if (*(const uint64_t *)(record + 8) == 0x5a17c0defee1dead && has_bug)
      out = nullptr;
  }
  *(volatile int *)(out + threadIdx.x) = sum;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static uint8_t *staged, *in;
  static int *out;
  static long inputs;
  static bool has_bug = getenv("HAS_BUG");
  static std::chrono::steady_clock::time_point start;
  if (!inputs++) {
    check(cudaMallocHost(&staged, MOST)), check(cudaMalloc(&in, MOST)), check(cudaMalloc(&out, MOST));
    start = std::chrono::steady_clock::now();
    atexit([] { printf("input %f\n", std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / inputs); });
  }
  size = std::min<size_t>(size, MOST);
  memcpy(staged, data, size);
  cudaMemcpyAsync(in, staged, size, cudaMemcpyHostToDevice);
  decode<<<1, MOST / RECORD>>>(in, size, out, has_bug);
  if (cudaStreamSynchronize(0))
    abort();
  return 0;
}
