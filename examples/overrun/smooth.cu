// A program with one untested line. With an argument, it also reads past its array.

__global__ void smooth(float *out, const float *in, int last) {
  int i = threadIdx.x;
  if (i > last)
    return;
  if (in[i] < 0)
    out[i] = 0;
  else
    out[i] = (in[i] + in[i + 1]) / 2;
}

int main(int argc, char **) {
  float ones[100], *in, *out;
  for (float &it : ones)
    it = 1;
  cudaMalloc((void **)&in, sizeof ones);
  cudaMalloc((void **)&out, sizeof ones);
  cudaMemcpy(in, ones, sizeof ones, cudaMemcpyHostToDevice);
  smooth<<<1, 128>>>(out, in, argc > 1 ? 99 : 98);
  return cudaDeviceSynchronize() != cudaSuccess;
}
