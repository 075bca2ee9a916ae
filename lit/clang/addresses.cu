// What keeps checks of addresses fast, and what they cannot see. The findings are tested end to end.
// REQUIRES: sanitizer
// DEFINE: %{check} = -O2 %devshadow -fplugin-arg-devshadow-sanitize=address -Rpass=devshadow %device_ir %s
// RUN: %cuda %{check} 2> %t.remarks > %t
// RUN: FileCheck %s --check-prefixes=CHECK,CUDA < %t
// RUN: FileCheck %s --check-prefix=REMARK < %t.remarks
// RUN: awk -v RS= '/phi float/ && !/__devshadow/ && /load float/' %t | FileCheck %s --check-prefix=FREE
// RUN: %hip %{check} | FileCheck %s --check-prefixes=CHECK,HIP

#include "gpu.h"

// A constant index within a variable needs no test, and a parameter's address is not taken.
// CHECK-LABEL: define {{.*}} @certain(
// CHECK-NOT: {{ptrtoint|__devshadow}}
// CHECK: ret void
struct Pair {
  int one, other;
};
__device__ int sums[2];
extern "C" __global__ void certain(Pair pair) { sums[1] = pair.other; }

// CHECK-LABEL: define {{.*}} @dynamic(
// CUDA: %dynamic_smem_size
// HIP: @llvm.amdgcn.dispatch.ptr
// CHECK: call void @__devshadow_report
extern "C" __global__ void dynamic(int index) {
  extern __shared__ volatile int cells[];
  cells[index] = 1;
}

// The unrolled loop has a copy with no test, which is a single block.
// FREE-COUNT-4: load float
extern "C" __global__ void product(int n, int row, int column, float *a, float *b) {
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  *a = sum;
}

#if !IS_HIP
// REMARK: the address of an access at {{.*}}addresses.cu:[[@LINE+2]]:{{[0-9]+}} is not checked
// REMARK: checked the addresses of {{[0-9]+}} of {{[0-9]+}} accesses
extern "C" __global__ void unknown(unsigned at) { asm volatile("st.shared::cluster.u32 [%0], 1;" ::"r"(at)); }
#endif
