; The optimiser neither folds an input nor drops a counter, and AddressSanitizer does not pad them.
; RUN: %opt %nvptx -passes='default<O3>' %s | FileCheck %s
; RUN: %opt %amdgpu -passes='default<O3>,devshadow<cuid=u>,asan' %s | FileCheck %s

; Loading the plugin does nothing to a pipeline that lacks its pass.
; RUN: %opt %nvptx -passes=globalopt %s | FileCheck %s --check-prefix=ABSENT
; ABSENT-NOT: @output

; CHECK: @input{{.*}} global i32 1,
; CHECK: @output{{.*}} global i32 0,
; CHECK: load i32, ptr addrspace(1) @input
; CHECK: store i32 {{.*}} @output
@input = internal addrspace(1) global i32 1
@output = internal addrspace(1) global i32 0

define void @f() {
  %value = load i32, ptr addrspace(1) @input
  store i32 %value, ptr addrspace(1) @output
  ret void
}
