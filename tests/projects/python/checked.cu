#include "gpu.h"

__global__ void multiply_by(int *cell, int factor) { *cell = factor * factor; }

__global__ void put_at(int *cells, int index) { cells[index] = 1; }

// Neither waits for its kernel.
extern "C" void multiply(int *cell, int factor) { multiply_by<<<1, 1>>>(cell, factor); }
extern "C" void put(int *cells, int index) { put_at<<<1, 1>>>(cells, index); }

extern "C" void *allocate(int count) {
  void *cells = nullptr;
  return GPU(Malloc)(&cells, 4 * count) ? nullptr : cells;
}
