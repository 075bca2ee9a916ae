// Under -fgpu-rdc another unit could observe a counter that is not local.
// DEFINE: %{remarks} = %cuda -O2 %inject %devshadow -fplugin-arg-devshadow-counter=* -Rpass=devshadow %device_ir %s
// RUN: %{remarks} 2>&1 >/dev/null | FileCheck %s --check-prefixes=CHECK,WHOLE
// RUN: %{remarks} -fgpu-rdc 2>&1 >/dev/null | FileCheck %s --check-prefixes=CHECK,RDC
// RUN: %{remarks} -fgpu-rdc -fno-gpu-rdc 2>&1 >/dev/null | FileCheck %s --check-prefixes=CHECK,WHOLE

// CHECK: remark: batched the adds to `own`
// WHOLE: remark: batched the adds to `shared`
// RDC: remark: did not batch the adds to `shared`: other units can reach it

#include "gpu.h"

__global__ void k() {
  ADD(PASS_MADE(u64, "@own = internal addrspace(1) global i64 0"), 1);
  ADD(PASS_MADE(u64, "@shared = linkonce_odr addrspace(1) global i64 0"), 1);
}
