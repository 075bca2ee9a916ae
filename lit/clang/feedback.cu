// SanitizerCoverage's hooks become plain stores that a fuzzer's host code reads.
// DEFINE: %{traced} = -O2 %devshadow -fplugin-arg-devshadow-feedback -Xclang -fsanitize-coverage-type=3 -Xclang -fsanitize-coverage-trace-cmp
// DEFINE: %{check} = FileCheck %s --implicit-check-not='call void @__sanitizer_cov' --implicit-check-not=@__sancov_gen --implicit-check-not=atomicrmw --implicit-check-not=global_ctors
// RUN: %cuda %{traced} -Xclang -fsanitize-coverage-trace-pc-guard %device_ir %s | %{check}
// RUN: %cuda %{traced} -Xclang -fsanitize-coverage-inline-8bit-counters %device_ir %s | %{check}
// RUN: %hip %{traced} -Xclang -fsanitize-coverage-inline-bool-flag %device_ir %s | %{check}

#include "gpu.h"

// A header of 16 bytes, and a word for each of three edges and one comparison.
// CHECK-DAG: @__devshadow_edges{{.*}} = {{.*}} global [7 x i32] zeroinitializer
// CHECK-DAG: @__devshadow_comparisons{{.*}} = {{.*}} global [5 x i32] zeroinitializer
// CHECK-LABEL: define {{.*}} @parse(
// CHECK: store <2 x i64>
// CHECK-NEXT: store i8 8
extern "C" __global__ void parse(u64 word, volatile int *out) {
  if (word == 0x1234567890)
    *out = 1;
}
