// Under clang, when a variable appears tells who made it; its name and flags do not.
// RUN: %cuda -O2 %inject %devshadow -Rpass=devshadow %device_ir %s 2>%t.err | FileCheck %s --check-prefix=IR
// RUN: FileCheck %s --implicit-check-not=exposed < %t.err
// RUN: %hip -O2 %devshadow %inject -Rpass=devshadow %device_ir %s 2>&1 >/dev/null | FileCheck %s --implicit-check-not=exposed

#include "gpu.h"
#include <devshadow.h>

__device__ int source;
static __device__ int labelled asm("plain_name");
static __device__ int *literal = (int[]){1, 2};
static __device__ struct { int a, b; } split;
// A static that the host never uses still folds.
// IR-NOT: folded
static __device__ int folded = 5;

// CHECK: remark: exposed device variable `asked` (4 bytes)
static DEVSHADOW_DEVICE int asked;

__global__ void k(int *out) {
  static int local;
  *out = labelled++ + literal[*out]++ + split.a++ + split.b++ + local++ + folded + asked;
  // CHECK: remark: exposed device variable `looks_static`
  ADD(PASS_MADE(int, "@_ZL12looks_static = internal addrspace(1) global i32 0"), 1);
  // CHECK: remark: exposed device variable `source.1`
  ADD(PASS_MADE(int, "@source.1 = addrspace(1) externally_initialized global i32 0"), 1);
}
