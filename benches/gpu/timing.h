// Each benchmark prints lines of the form `NAME MILLISECONDS`.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

inline void check(int status) {
  if (status) {
    fprintf(stderr, "error %d\n", status);
    exit(1);
  }
}

struct Scramble {
  __device__ unsigned operator()(unsigned i) const { return (i * 2654435761u ^ i >> 7) * 40503u; }
};

template <class Work> double host_milliseconds(Work work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// The median of 15 runs, or of those that start within two seconds, by the GPU's own clock.
// `prepare` is not timed.
template <class Prepare, class Work> void time_on_gpu(const char *name, Prepare prepare, Work work) {
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  std::vector<double> times;
  while (times.size() < 15 && std::accumulate(times.begin(), times.end(), 0.0) < 2000) {
    prepare();
    cudaEventRecord(start);
    work();
    cudaEventRecord(stop);
    check(cudaEventSynchronize(stop));
    float time;
    cudaEventElapsedTime(&time, start, stop);
    times.push_back(time);
  }
  check(cudaGetLastError());
  printf("%s %f\n", name, median(times));
}

// Each of the two returns its own time. They take turns, so that both meet the same conditions.
template <class Ours, class Peer> void compare(const char *name, const char *peer_name, int runs, Ours ours, Peer peer) {
  std::vector<double> our_times, peer_times;
  for (int run = 0; run < runs; ++run) {
    our_times.push_back(ours());
    peer_times.push_back(peer());
  }
  printf("%s %f\n%s %f\n", name, median(our_times), peer_name, median(peer_times));
}
