; Markers and options override the default; leaving alone wins.
; RUN: %opt %nvptx -pass-remarks=devshadow -disable-output %s 2>&1 \
; RUN:   -passes='devshadow<include=ns::*;include=hidden;include=ignored;include=local;include=*.str;exclude=skip_[ab];exclude=overruled;managed=m;pinned=p>' \
; RUN:   | FileCheck %s --implicit-check-not=exposed

; CHECK: exposed device variable `marked`
; CHECK: exposed device variable `table`
; CHECK: exposed device variable `ns::included`
; CHECK: exposed device variable `(anonymous namespace)::hidden`
; CHECK: exposed device variable `skip_c`
; CHECK: exposed managed variable `m`
; CHECK: exposed pinned variable `p`
; CHECK: exposed device variable `f()::local`
@_ZL6marked = internal addrspace(1) global i32 0, !devshadow !{!"device"}
@table = addrspace(4) constant i32 0, !devshadow !{!"device"}
@_ZN2nsL8includedE = internal addrspace(1) global i32 0
@_ZN12_GLOBAL__N_16hiddenE = internal addrspace(1) global i32 0
@skip_c = addrspace(1) global i32 0
@m = addrspace(1) global i32 0
@p = addrspace(1) global i32 0
@_ZZ1fvE5local = internal addrspace(1) global i32 0

@skip_a = addrspace(1) global i32 0
@ignored = addrspace(1) global i32 0, !devshadow !{!"ignore"}
@overruled = addrspace(1) global i32 0, !devshadow !{!"device"}
@a.str = private unnamed_addr constant [1 x i8] zeroinitializer
