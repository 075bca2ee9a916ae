__device__ int clamp(int value) {
  if (value == 100)
    return 99;
  return value;
}
