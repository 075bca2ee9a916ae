; Under -fgpu-rdc other files can link to a shadow, but it displaces nothing.
; RUN: %opt -passes='devshadow<manifest=%inputs/manifest.json>' %s 2>&1 \
; RUN:   | FileCheck %s --implicit-check-not='@clock =' --implicit-check-not='@declared =' --implicit-check-not='@function =' --implicit-check-not=warning

target triple = "x86_64-unknown-linux-gnu"

@idle = external global i32

; CHECK: @__devshadow_shadow.unnamed = weak_odr hidden global [4 x i8] undef, {{.*}}comdat
; CHECK: @unnamed = weak hidden alias [4 x i8], ptr @__devshadow_shadow.unnamed
; CHECK: call void @__cudaRegisterLinkedBinary__nv_1(ptr @__devshadow_register_all,
define internal void @__cuda_module_ctor() {
  call void @__cudaRegisterLinkedBinary__nv_1(ptr @function, ptr null, ptr null, ptr null)
  ret void
}

; CHECK: define internal void @__devshadow_register_all(ptr %0)
; CHECK-NEXT: call void @function(ptr %0)
; CHECK-NEXT: call void @__devshadow_register(ptr %0)
define internal void @function(ptr %handle) {
  call void @cudaGetSymbolSize(ptr null, ptr @idle)
  ret void
}

declare void @__cudaRegisterLinkedBinary__nv_1(ptr, ptr, ptr, ptr)
declare void @cudaGetSymbolSize(ptr, ptr)
