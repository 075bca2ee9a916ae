template <class T> __device__ T clamp(T value) {
  if (value > 1000)
    return 1000; // NEVER
  return value;
}

template <class T> __global__ void scale(T *cells, int count) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= count)
    return;
  cells[at] = clamp(cells[at] * 2);
}
