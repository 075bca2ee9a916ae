; Assembly that names a variable follows it to its new name.
; RUN: sed -n 's/^;PTX= //p' %s | %opt %nvptx -passes='devshadow<cuid=u>' | FileCheck %s --check-prefix=PTX
; RUN: sed -n 's/^;GCN= //p' %s | %opt %amdgpu -passes='devshadow<cuid=u>' | FileCheck %s --check-prefix=GCN
; RUN: sed -n 's/^;PTX= //p' %s | not %opt %nvptx -passes='devshadow<pinned=hits>' 2>&1 | FileCheck %s --check-prefix=PINNED

;PTX= module asm ".global .u64 where = generic(hits);"
;PTX= @hits = internal addrspace(1) global i64 0
;PTX= @exit = internal addrspace(1) global i64 0
;PTX= @p = internal addrspace(1) global i64 0
;PTX= @"a$b" = internal addrspace(1) global i64 0
;PTX= define void @f() {
;PTX=   call void asm "{ .reg .pred p, q; and.pred q, p, p; red.global.add.u64 [hits+0], 1; st.u64 [ a$$b ], hits2; exit; }", ""()
;PTX=   ret void
;PTX= }
; PTX: generic(hits__static__u);
; PTX: "{ .reg .pred p, q; and.pred q, p, p; red.global.add.u64 [hits__static__u+0], 1; st.u64 [ a$$b__static__u ], hits2; exit; }"

;GCN= @s0 = internal addrspace(1) global i64 0
;GCN= define void @f() {
;GCN=   call void asm "s_add_u32 s0, s0, s0@rel32@lo+4", ""()
;GCN=   ret void
;GCN= }
; GCN: "s_add_u32 s0, s0, s0.static.u@rel32@lo+4"

; PINNED: error: devshadow: inline assembly names pinned variable `hits`
; PINNED-NEXT: help: pass its address
