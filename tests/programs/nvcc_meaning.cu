// Its PTX shows what the options have meant: in instructions, and in comments that hold macros' values.
#define TEXT(...) #__VA_ARGS__
#define SHOW(name) asm volatile("// shown " #name "=" VALUE(name));
#define VALUE(...) TEXT(__VA_ARGS__)

extern "C" __global__ void arithmetic(float *p, int *is_nan) {
  *is_nan = p[0] != p[0];
  p[1] = p[2] / p[3];
  p[4] = sqrtf(p[5]);
  p[6] = p[7] * p[8] + p[9];
}

extern "C" __global__ void functions(float *p) {
  p[0] = sinf(p[1]), p[2] = cosf(p[3]), p[4] = logf(p[5]), p[6] = powf(p[7], p[8]);
}

extern "C" __global__ void macros() {
  SHOW(__NVCC__) SHOW(__CUDA_ARCH__) SHOW(__CUDA_ARCH_LIST__) SHOW(__CUDA_ARCH_FEAT_SM90_ALL)
  SHOW(__CUDACC_RDC__) SHOW(__CUDACC_EXTENDED_LAMBDA__) SHOW(__CUDACC_RELAXED_CONSTEXPR__)
  SHOW(__CUDACC_VER_BUILD__) SHOW(CUDA_API_PER_THREAD_DEFAULT_STREAM) SHOW(__cplusplus)
  SHOW(FIRST) SHOW(SECOND)
  asm volatile("// shown version %0.%1" ::"n"(__CUDACC_VER_MAJOR__), "n"(__CUDACC_VER_MINOR__));
}

unsigned launch(float *p) {
  functions<<<1, 1>>>(p);
  cudaMemset(p, 0, 4);
  return umin(1u, 2u);
}
