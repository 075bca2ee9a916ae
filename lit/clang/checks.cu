// What keeps `--sanitize` fast. The messages are tested end to end.
// REQUIRES: sanitizer
// DEFINE: %{list} = signed-integer-overflow,null,alignment,pointer-overflow
// DEFINE: %{checks} = -Xclang -fsanitize=%{list} -Xclang -fsanitize-recover=%{list}
// RUN: %cuda -O2 %devshadow -fplugin-arg-devshadow-sanitize %{checks} %device_ir %s > %t
// RUN: FileCheck %s --check-prefix=CHECKED < %t
// RUN: awk -v RS= '/phi float/ && !/__devshadow/ && /load float/' %t | FileCheck %s --check-prefix=FREE

#include "gpu.h"

// One copy of the loop makes the checks. The other is a single block, with both loads.
// CHECKED-COUNT-8: call void @__devshadow_report
// FREE-COUNT-2: load float
// FREE: fadd
extern "C" __global__ void product(int n, int row, int column, float *a, float *b) {
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  *a = sum;
}
