// Shared by the two files of the coverage test. A line's count is in its comment.
#include "gpu.h"

inline __host__ __device__ int in_both_files(int i) {
  return i + 1; // count: 111
}

inline __device__ int never_emitted() {
  return 0; // count: 0
}
