; RUN: %opt %nvptx -passes='devshadow<cuid=u;emit-manifest=%t.json>' < %s -o %t.ll && FileCheck %s < %t.ll
; RUN: llc -mcpu=sm_90 -mattr=+ptx78 %t.ll -o %t.ptx && ptxas -arch=sm_90 %t.ptx -o %t.cubin
; RUN: tr -d ' \n' < %t.json | FileCheck %s --check-prefix=MANIFEST
; RUN: %opt < %t.ll -o %t.same.ll && %opt -passes=devshadow < %t.ll | diff %t.same.ll -
; RUN: %opt %amdgpu -passes='devshadow<cuid=u>' < %s -o %t.ll && FileCheck %s < %t.ll
; RUN: llc -mcpu=gfx90a -filetype=obj %t.ll -o %t.o

; The stream gives way to its control variable.
; CHECK-NOT: @events =
; CHECK: @__devshadow_stream_events{{.*}}u = {{.*}}externally_initialized global [3 x i64] zeroinitializer
; MANIFEST-DAG: "stream":{"name":"events",
; MANIFEST-DAG: {"name":"address","count":1},{"name":"site","count":1,"labels":["load",""]},{"name":"kind","count":1,"labels":["a"]}
@events = internal addrspace(1) global { i64, i32, i8 } zeroinitializer, !devshadow !{!"stream"},
  !devshadow.fields !{!"address", !"site", !{!"kind", !{!"a"}}}, !devshadow.labels !{!"load", null}

; MANIFEST-DAG: "counts":{"labels":["first","second"]}
@counts = addrspace(1) global [2 x i64] zeroinitializer, !devshadow.labels !{!"first", !"second"}

; With no one listening, an append is a load and a branch.
; CHECK-LABEL: define void @f(
; CHECK: [[CHANNEL:%[0-9]+]] = load ptr addrspace(1), ptr addrspace(1) @__devshadow_stream_events{{.*}}!invariant.load
; CHECK-NEXT: [[IS_HEARD:%[0-9]+]] = icmp ne ptr addrspace(1) [[CHANNEL]], null
; CHECK-NEXT: br i1 [[IS_HEARD]]
; CHECK: call void @__devshadow_append_0(
define void @f({ i64, i32, i8 } %record) {
  store volatile { i64, i32, i8 } %record, ptr addrspace(1) @events
  ret void
}
