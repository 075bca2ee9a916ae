; Adds to a counter are summed in a register, and written once for each warp after the loop.
; RUN: %opt %nvptx -passes='devshadow<counter=by_*>' -pass-remarks=devshadow %s 2>%t.err | FileCheck %s
; RUN: FileCheck %s --check-prefix=SAID < %t.err
; RUN: %opt %nvptx -passes='devshadow<counter=by_*;counters=atomic>' %s | not grep redux

@hits = addrspace(1) global i64 0, !devshadow !{!"counter"}
@by_glob = addrspace(1) global i64 0

; SAID-DAG: batched the adds to `hits`
; SAID-DAG: batched the adds to `by_glob`
; The step is multiplied in afterwards.
; CHECK: @__devshadow_terms_0 = {{.*}} { ptr addrspace(1) @hits, ptr {{.*}}@__devshadow_one_0{{.*}}, i64 3 }
; CHECK-LABEL: @summed(
; CHECK-NOT: atomicrmw
; CHECK: [[SUM:%[0-9]+]] = add i64 %{{.*}}, 1
; CHECK: done:
; CHECK-NEXT: asm sideeffect "{{.*}}redux.sync{{.*}}(ptr addrspace(1) @__devshadow_partial_counts_0, i64 [[SUM]])
define internal void @summed(ptr %flag) #0 {
  br label %loop
loop:
  atomicrmw add ptr addrspace(1) @hits, i64 3 monotonic
  %again = load volatile i1, ptr %flag
  br i1 %again, label %loop, label %done
done:
  ret void
}

; Adds that always run together share one slot, across a barrier too.
; CHECK-LABEL: @synchronised(
; CHECK-NEXT: "bar.sync 0;"
; CHECK-NEXT: asm sideeffect "{{.*}}red.global{{.*}}@__devshadow_partial_counts_0{{.*}}, i32 1)
; CHECK-NOT: red.global
define internal void @synchronised() #0 {
  atomicrmw add ptr addrspace(1) @by_glob, i64 1 monotonic
  call void asm sideeffect "bar.sync 0;", ""()
  br label %after
after:
  atomicrmw add ptr addrspace(1) @hits, i64 2 monotonic
  ret void
}

; A kernel's threads count themselves off, and the last ones empty the slots into the counters.
; CHECK-LABEL: @spread(
; CHECK: asm sideeffect "{{.*}}%ctaid.x{{.*}}@__devshadow_partial_counts_0{{.*}}, i32 1)
; CHECK: atom.release.gpu.global.add.u32
; CHECK: atom.global.exch.b64
; CHECK: red.global.add.u64
define ptx_kernel void @spread() #0 {
  atomicrmw add ptr addrspace(1) @by_glob, i64 1 monotonic
  call void asm sideeffect "bar.sync 0;", ""()
  atomicrmw add ptr addrspace(1) @hits, i64 2 monotonic
  ret void
}

; So do those that leave by an `exit`, as CUB's do.
; CHECK-LABEL: @leaves(
; CHECK: atom.release.gpu.global.add.u32
; CHECK: asm sideeffect "exit;"
define ptx_kernel void @leaves() #0 {
  atomicrmw add ptr addrspace(1) @hits, i64 1 monotonic
  call void asm sideeffect "exit;", ""()
  unreachable
}

; Nothing may stand between such a call and its `ret`.
; CHECK-LABEL: @tail(
; CHECK: done:
; CHECK-NEXT: asm sideeffect
; CHECK-NEXT: musttail call
; CHECK-NEXT: ret void
define internal void @tail(ptr %flag) #0 {
  br label %loop
loop:
  atomicrmw add ptr addrspace(1) @hits, i64 1 monotonic
  %again = load volatile i1, ptr %flag
  br i1 %again, label %loop, label %done
done:
  musttail call void @summed(ptr %flag)
  ret void
}

; A counter that something can observe keeps each add as it is.
@by_load = addrspace(1) global i64 0
@by_store = addrspace(1) global [2 x i64] zeroinitializer
@by_result = addrspace(1) global i64 0
@by_call = addrspace(1) global i64 0
@by_table = addrspace(1) global i64 0
@by_assembly = addrspace(1) global i64 0
@by_host = addrspace(1) global i64 0, !devshadow !{!"managed"}
@table = addrspace(1) constant ptr addrspace(1) @by_table

; SAID-DAG: did not batch the adds to `by_assembly`: device code reads it
; SAID-DAG: did not batch the adds to `by_call`: device code reads it
; SAID-DAG: did not batch the adds to `by_load`: device code reads it
; SAID-DAG: did not batch the adds to `by_result`: device code reads it
; SAID-DAG: did not batch the adds to `by_store`: device code reads it
; SAID-DAG: did not batch the adds to `by_table`: device code reads it
; SAID-DAG: did not batch the adds to `by_host`: the host can watch it
; CHECK-LABEL: @observed(
; CHECK-NOT: red.global
; CHECK: ret void
define internal void @observed(i64 %index) #0 {
  atomicrmw add ptr addrspace(1) @by_load, i64 1 monotonic
  atomicrmw add ptr addrspace(1) @by_store, i64 1 monotonic
  atomicrmw add ptr addrspace(1) @by_result, i64 1 monotonic
  atomicrmw add ptr addrspace(1) @by_call, i64 1 monotonic
  atomicrmw add ptr addrspace(1) @by_table, i64 1 monotonic
  atomicrmw add ptr addrspace(1) @by_assembly, i64 1 monotonic
  atomicrmw add ptr addrspace(1) @by_host, i64 1 monotonic
  %loaded = load i64, ptr addrspace(1) @by_load
  %ticket = atomicrmw add ptr addrspace(1) @by_result, i64 1 monotonic
  %place = getelementptr i64, ptr addrspace(1) @by_store, i64 %index
  store i64 %ticket, ptr addrspace(1) %place
  call void @summed(ptr addrspacecast (ptr addrspace(1) @by_call to ptr))
  call void asm sideeffect "st.global.u64 [by_assembly], 0;", ""()
  ret void
}

attributes #0 = { "target-cpu"="sm_90" }
