; Adds to a "counter" are summed in a register, and written once for each warp after the loop.
; RUN: %opt %nvptx -passes=devshadow %s | FileCheck %s
; RUN: %opt %nvptx -passes='devshadow<counters=atomic>' %s | not grep asm

@hits = addrspace(1) global i64 0, !devshadow !{!"counter"}

; CHECK: loop:
; CHECK-NOT: atomicrmw
; CHECK: [[SUM:%[0-9]+]] = add i64 %{{.*}}, 3
; CHECK: done:
; CHECK-NEXT: %used = atomicrmw add
; CHECK-NEXT: asm sideeffect "{{.*}}redux.sync{{.*}}(ptr addrspace(1) @hits, i64 [[SUM]])
define i64 @f(ptr %flag) "target-cpu"="sm_90" {
  br label %loop
loop:
  %unused = atomicrmw add ptr addrspace(1) @hits, i64 3 monotonic
  %again = load volatile i1, ptr %flag
  br i1 %again, label %loop, label %done
done:
  %used = atomicrmw add ptr addrspace(1) @hits, i64 1 monotonic
  ret i64 %used
}
