// A flag's value is never taken for an input or for another flag, by the driver or by its jobs.
// DEFINE: %{odd} = -DKERNELS=k.cl -D MORE=k.cl -I k.bc -I k.ll -MD -MF %t.d -MT -fgpu-rdc -MT -S
// DEFINE: %{remarks} = %inject %devshadow -Rpass=devshadow %{odd} %s
// RUN: %cuda %{remarks} -c -o %t.o 2>&1 | FileCheck %s --implicit-check-not=exposed
// RUN: %hip %{remarks} -c -o %t.o 2>&1 | FileCheck %s --implicit-check-not=exposed
// RUN: %cuda %{remarks} --cuda-device-only -S -o %t.ptx 2>&1 | FileCheck %s --implicit-check-not=exposed
// RUN: echo '-I #1 -fplugin-arg-devshadow-cuid=from_file' > %t.rsp
// RUN: %cuda @%t.rsp %{remarks} --cuda-device-only -S -o %t.ptx 2>&1 | FileCheck %s --check-prefix=FILE

// A variable that looks like clang's is a pass's only if the job is known to start from source.
// CHECK: exposed device variable `hits`
// FILE: as `own__static__from_file`
// CHECK: exposed device variable `own`

// With no later chance to register, a missing manifest is an error.
// RUN: not %hip %devshadow %{odd} -fgpu-rdc --cuda-host-only -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=OBJECT
// OBJECT: error: devshadow: this host module has neither

#include "gpu.h"

__global__ void k() {
  ADD(PASS_MADE(u64, "@hits = protected addrspace(1) externally_initialized global i64 0"), 1);
  ADD(PASS_MADE(u64, "@own = internal addrspace(1) global i64 0"), 1);
}
