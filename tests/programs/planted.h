// Runs generated loops with a buffer that just fits, and with one that lacks a cell at either end.
// The including file defines `template <int N> struct Loop`, with a static `run(cells, n, step)`.
#include <sys/wait.h>
#include <unistd.h>

// Stands for a pointer on the host, and notes how far the loop reaches.
struct Probe {
  long position, *lowest, *highest;
  int &operator[](long index) {
    static int cell;
    *lowest = position + index < *lowest ? position + index : *lowest;
    *highest = position + index > *highest ? position + index : *highest;
    return cell = 0;
  }
  Probe operator+(long step) const { return {position + step, lowest, highest}; }
};

template <int N> __global__ void kernel(int *cells, int shift, int n, int step) { Loop<N>::run(cells + shift, n, step); }

// A fault ends the context, so each launch has a process of its own.
template <int N> static bool faults(long count, long shift, int n, int step) {
  if (!fork()) {
    void *cells;
    EXPECT_OK(GPU(Malloc)(&cells, 4 * count));
    kernel<N><<<1, 1>>>((int *)cells, shift, n, step);
    exit(GPU(DeviceSynchronize)() ? 3 : 0);
  }
  int status;
  wait(&status);
  EXPECT_EQ(status == 0 || WEXITSTATUS(status) == 3, true);
  return status;
}

template <int N> static void check(int n, int step) {
  long lowest = 1 << 30, highest = -lowest;
  Loop<N>::run(Probe{0, &lowest, &highest}, n, step);
  long count = highest - lowest + 1;
  EXPECT_EQ(faults<N>(count, -lowest, n, step), false);
  EXPECT_EQ(N % 2 ? faults<N>(count - 1, -lowest, n, step) : faults<N>(count, -lowest - 1, n, step), true);
}
