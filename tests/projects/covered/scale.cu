__global__ void scale_each(float *values, float factor) {
  if (factor == 0)
    values[threadIdx.x] = 0;
  else
    values[threadIdx.x] *= factor;
}

void scale(float *values, int count, float factor) {
  scale_each<<<1, min(count, 1024)>>>(values, factor);
}
