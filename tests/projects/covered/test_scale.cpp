extern "C" int cudaMalloc(float **, unsigned long), cudaDeviceReset();
void scale(float *values, int count, float factor);

int main() {
  float *values;
  cudaMalloc(&values, 8 * sizeof *values);
  scale(values, 8, 2);
  return cudaDeviceReset();
}
