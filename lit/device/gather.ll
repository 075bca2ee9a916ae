; The gather kernel asks AMD's runtime for nothing but its three arguments.
; RUN: %opt %amdgpu -passes=devshadow %s | llc -mcpu=gfx90a | FileCheck %s
; CHECK: amdhsa.kernels:
; CHECK-NOT: hidden_
; CHECK: .name: __devshadow_gather_

@a = addrspace(1) global i64 0
@b = addrspace(1) global i64 0
@c = addrspace(1) global i64 0
@d = addrspace(1) global i64 0
