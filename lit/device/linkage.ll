; Local linkage means one copy for each unit; other linkage one for each image.
; RUN: %opt %nvptx -passes='devshadow<cuid=u_1>' < %s -o %t.ll
; RUN: FileCheck %s --check-prefixes=CHECK,CUDA --implicit-check-not=devshadow.protected < %t.ll
; RUN: llc -mcpu=sm_90 -mattr=+ptx78 %t.ll -o %t.ptx && ptxas -arch=sm_90 %t.ptx -o %t.cubin
; RUN: %opt %amdgpu -passes='devshadow<cuid=u_1>' %s | FileCheck %s --check-prefixes=CHECK,HIP

; A second run changes nothing, whatever its CUID.
; RUN: %opt %nvptx -passes='devshadow<cuid=u_1>,devshadow<cuid=other>' < %s | diff %t.ll -
; RUN: %opt -passes=devshadow < %t.ll | diff %t.ll -

$group = comdat any

; CUDA: @own__static__u_1 = dso_local addrspace(1) externally_initialized global i64 3
; HIP: @own.static.u_1 = protected addrspace(1) externally_initialized global i64 3
@own = internal addrspace(1) global i64 3
; CHECK: @private{{.*}}u_1 = {{dso_local|protected}} addrspace(1) externally_initialized global i8 0
@private = private unnamed_addr addrspace(1) global i8 0
; CHECK: @hidden = {{dso_local|protected}} addrspace(1) externally_initialized
@hidden = hidden local_unnamed_addr addrspace(1) global i8 0
; CHECK: @merged = linkonce_odr {{dso_local|protected}} addrspace(1) externally_initialized
@merged = linkonce_odr addrspace(1) global i8 0
; CHECK: @common = weak {{dso_local|protected}} addrspace(1) externally_initialized
@common = common addrspace(1) global i8 0
; CHECK: @grouped = weak_odr
; CHECK-NOT: comdat
@grouped = addrspace(1) global i8 0, comdat($group)
; CHECK: @llvm.compiler.used = {{.*}}@own{{.*}}@private{{.*}}@hidden{{.*}}@merged{{.*}}@common{{.*}}@grouped{{.*}}@__devshadow_manifest_u_1
