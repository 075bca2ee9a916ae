// What keeps `--coverage` fast. The counts are tested end to end.
// REQUIRES: sanitizer
// DEFINE: %{covered} = -O2 %devshadow -fplugin-arg-devshadow-coverage -Xclang -fprofile-instrument=clang -Xclang -fcoverage-mapping
// RUN: %cuda %{covered} %device_ir %s | FileCheck %s --implicit-check-not=__profc_ --implicit-check-not=atomicrmw
// RUN: %cuda %{covered} -fplugin-arg-devshadow-counters=atomic %device_ir %s | FileCheck %s --check-prefix=ATOMIC

#include "gpu.h"

// The loop counts in registers, and each warp writes once after it.
// CHECK: @__devshadow_slots{{.*}} = {{.*}}externally_initialized global
// CHECK-LABEL: define {{.*}} @search(
// CHECK: phi i64
// CHECK-NOT: red.global
// CHECK: br i1 {{.*}} !llvm.loop
// CHECK: asm sideeffect "{{.*}}redux.sync{{.*}}red.global.add.u64{{.*}}@__devshadow_slots
// CHECK: ret void

// ATOMIC-LABEL: define {{.*}} @search(
// ATOMIC-COUNT-2: atomicrmw add {{.*}}@__devshadow_slots
extern "C" __global__ void search(volatile int *cells) {
  int index = 0;
  while (cells[index])
    ++index;
  cells[0] = index;
}
