// Where it has no job, the plugin changes no byte.
// DEFINE: %{flags} =
// DEFINE: %{same} = clang %{flags} %s -o %t.without && clang %{flags} %devshadow %s -o %t.with && cmp %t.without %t.with

// REDEFINE: %{flags} = -O2 -g -c
// RUN: %{same}
// REDEFINE: %{flags} = -x c++ -O3 -g -flto -c
// RUN: %{same}
// REDEFINE: %{flags} = -O1 -fsanitize=address,undefined,fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping -c
// RUN: %{same}
// REDEFINE: %{flags} = -O2 -fsanitize=thread -fprofile-generate -c
// RUN: %{same}
// REDEFINE: %{flags} = -O2 -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c
// RUN: %{same}
// REDEFINE: %{flags} = -O2 -x cl -cl-std=CL2.0 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -c
// RUN: %{same}

// As IR, too, OpenMP's and OpenCL's variables are not a pass's.
// RUN: clang -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc --offload-device-only -S -emit-llvm %s -o - | %opt -passes=devshadow | not grep __devshadow
// RUN: clang -x cl -cl-std=CL2.0 --target=amdgcn-amd-amdhsa -nogpulib -S -emit-llvm %s -o - | %opt -passes=devshadow | not grep __devshadow

#ifdef __OPENCL_C_VERSION__
global int total;
kernel void add(int n) { total += n; }
#else
#pragma omp declare target
int total;
#pragma omp end declare target

void add(int n) {
#pragma omp target
  for (int i = 0; i < n; ++i)
    total += i;
}
#endif
