// Sort, scan and reduce, checked against the host.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <vector>

#ifdef READS_BLOCK_COUNTS
extern "C" unsigned long long block_counts[];
#endif

struct Halve {
  __host__ __device__ unsigned operator()(unsigned x) const {
    if (x % 4 == 0)
      return x / 4; // count: 16384
    return x / 2;   // count: 49152
  }
};

int main() {
  std::vector<unsigned> expected(1 << 16), found(expected.size());
  for (unsigned i = 0; i < expected.size(); ++i)
    expected[i] = i * 40503 % expected.size();
  thrust::device_vector<unsigned> keys(expected.begin(), expected.end());

  thrust::transform(keys.begin(), keys.end(), keys.begin(), Halve());
  thrust::sort(keys.begin(), keys.end());
  unsigned sum = thrust::reduce(keys.begin(), keys.end());
  thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
  thrust::copy(keys.begin(), keys.end(), found.begin());

  for (unsigned &x : expected)
    x /= x % 4 ? 2 : 4;
  std::sort(expected.begin(), expected.end());
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  if (found != expected || sum != expected.back())
    return 1;

#ifdef READS_BLOCK_COUNTS
  size_t size = 0;
  cudaGetSymbolSize(&size, (const void *)block_counts);
  std::vector<unsigned long long> counts(size / 8);
  cudaMemcpyFromSymbol(counts.data(), (const void *)block_counts, size);
  size_t idle = std::count(counts.begin(), counts.end(), 0);
  printf("%zu of %zu blocks ran, %llu times in all\n", counts.size() - idle, counts.size(),
         std::accumulate(counts.begin(), counts.end(), 0ull));
  if (idle == counts.size())
    return 1;
#endif
  puts("passed");
}
