; In IR of unknown age, a table of names decides what a pass made.
; RUN: %opt %nvptx -passes='devshadow<cuid=u>' -pass-remarks=devshadow -disable-output %s 2>&1 | FileCheck %s --implicit-check-not=exposed
; RUN: %opt %amdgpu -passes='devshadow<cuid=u>' -pass-remarks=devshadow -disable-output %s 2>&1 | FileCheck %s --implicit-check-not=exposed

; CHECK: exposed device variable `in_generic` (4 bytes) as `in_generic`
; CHECK: exposed device variable `in_global`
; CHECK: exposed device variable `in_constant`
; CHECK: exposed device variable `_Z1kPi_hits` (8 bytes) as `_Z1kPi_hits{{.*}}static{{.*}}u`
; CHECK: exposed device variable `flagged`
@in_generic = global i32 0
@in_global = addrspace(1) global i32 0
@in_constant = addrspace(4) global i32 0
@_Z1kPi_hits = internal addrspace(1) global i64 0
@flagged = internal addrspace(1) externally_initialized global i32 0

@0 = addrspace(1) global i32 0
@read_only = addrspace(1) constant i32 0
@elsewhere = external addrspace(1) global i32
@shared = addrspace(3) global i32 undef
@per_thread = thread_local addrspace(1) global i32 0
@_ZL6source = internal addrspace(1) global i32 0
@_ZL5split.0 = internal addrspace(1) global i32 0
@_ZN12_GLOBAL__N_16hiddenE = internal addrspace(1) global i32 0
@_ZZ1fvE5local = linkonce_odr addrspace(1) global i32 0
@.compoundliteral = internal addrspace(1) global i32 0
@__cudart_i2opi_f = internal addrspace(1) global i32 0
@__hip_cuid_1f = addrspace(1) global i8 0
@__profc_f = private addrspace(1) global i64 0
@__sancov_gen_ = private addrspace(1) global i8 0
@__asan_globals_registered = addrspace(1) global i64 0
@__odr_asan_gen_x = addrspace(1) global i8 0
@__llvm_gcov_ctr = internal addrspace(1) global i64 0
