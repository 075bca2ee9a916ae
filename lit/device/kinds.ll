; RUN: %opt %nvptx -passes=devshadow < %s -o %t.ll && FileCheck %s --check-prefixes=CHECK,CUDA < %t.ll
; RUN: llc -mcpu=sm_90 -mattr=+ptx78 %t.ll -o - | FileCheck %s --check-prefix=PTX
; RUN: %opt %amdgpu -passes=devshadow < %s -o %t.ll && FileCheck %s --check-prefixes=CHECK,HIP < %t.ll
; RUN: %opt -passes='devshadow<managed=*>' < %t.ll | diff %t.ll -

; CHECK-NOT: [1000 x i32] zeroinitializer
; CUDA-DAG: @m = dso_local addrspace(1) externally_initialized global i32 7
; HIP-DAG: @m.managed = protected addrspace(1) externally_initialized global i32 7
; HIP-DAG: @m = protected addrspace(1) externally_initialized global ptr addrspace(1) null
; CHECK-DAG: @p__pinned = {{.*}} externally_initialized global ptr addrspace(1) null
; PTX: .global .attribute(.managed) .align 4 .u32 m = 7;
@p = addrspace(1) global [1000 x i32] zeroinitializer, !devshadow !{!"pinned"}
@m = addrspace(1) global i32 7, !devshadow !{!"managed"}

; The address is loaded once, and constant expressions are computed from it where they are used.
; CHECK-LABEL: define ptr addrspace(1) @f(
; CHECK: [[P:%[0-9]+]] = load ptr addrspace(1), ptr addrspace(1) @p__pinned, {{.*}}!invariant.load
; CHECK-NOT: @p__pinned
; CHECK: [[ELEMENT:%[0-9]+]] = getelementptr {{.*}} [[P]]
; CHECK-NEXT: switch
; CHECK: phi ptr addrspace(1) [ [[ELEMENT]], %entry ], [ [[ELEMENT]], %entry ]
define ptr addrspace(1) @f(i32 %which) {
entry:
  switch i32 %which, label %other [ i32 0, label %done
                                    i32 1, label %done ]
other:
  br label %done
done:
  %address = phi ptr addrspace(1) [ getelementptr (i32, ptr addrspace(1) @p, i64 2), %entry ], [ getelementptr (i32, ptr addrspace(1) @p, i64 2), %entry ], [ @m, %other ]
  ret ptr addrspace(1) %address
}
