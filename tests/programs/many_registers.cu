// Kernels whose need for registers depends on who compiles them.
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define FIFTY(f, n) TEN(f, n##0) TEN(f, n##1) TEN(f, n##2) TEN(f, n##3) TEN(f, n##4)
#define ALL(f) FIFTY(f, 1) FIFTY(f, 2) FIFTY(f, 3)
#define LOAD(n) float v##n = p[n];
#define STORE(n) p[n + 1000] = v##n;
#define HOLD_MANY { ALL(LOAD) ALL(STORE) }

__global__ void light_for_nvcc(volatile float *p) {
#ifdef __clang__
  HOLD_MANY
#endif
}

// The PTX of `-G` keeps both ways, and `ptxas` is not told of the assumption.
__global__ void light_if_optimised(volatile float *p, int zero) {
  __builtin_assume(zero == 0);
  if (zero)
    HOLD_MANY
}

// Each compiler has its own name for this instance.
template <class F> __global__ void heavy(volatile float *p, F f) { HOLD_MANY f(); }
void launch() { heavy<<<1, 1>>>(nullptr, [] __device__ {}); }

// Its sums stay in registers only if the inner loops are unrolled.
__global__ void accumulate(float *p, int rounds) {
  float sums[128] = {};
  for (int round = 0; round < rounds; round++)
    for (int row = 0; row < 16; row++)
      for (int column = 0; column < 8; column++)
        sums[row * 8 + column] += p[round + row] * p[round + 16 + column];
  for (int row = 0; row < 16; row++)
    for (int column = 0; column < 8; column++)
      p[row * rounds + column] = sums[row * 8 + column] * 3 + p[row * rounds + column];
}
