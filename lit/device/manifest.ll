; RUN: %opt %amdgpu -passes='devshadow<emit-manifest=%t.json>' -disable-output %s
; RUN: FileCheck %s < %t.json

; CHECK: "version": 2,
; CHECK: "language": "hip",
; CHECK: "cuid": "1f2e",
@__hip_cuid_1f2e = addrspace(1) global i8 0

; CHECK:      "name": "a\"b",
; CHECK-NEXT: "symbol": "a_b_{{.*}}.static.1f2e",
; CHECK-NEXT: "size": 24,
; CHECK-NEXT: "align": 64,
; CHECK-NEXT: "kind": "device",
; CHECK-NEXT: "scope": "unit",
; CHECK-NEXT: "type": "f32",
; CHECK-NEXT: "constant": true,
; CHECK-NEXT: "unused": true
@"a\22b" = internal addrspace(4) global [2 x { float, [2 x float] }] zeroinitializer, align 64

; CHECK: "kind": "pinned",
; CHECK: "bytes": "0100000002000000"
@p = addrspace(1) global { i8, i32 } { i8 1, i32 2 }, !devshadow !{!"pinned"}
