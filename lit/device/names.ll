; Each target gets names that it accepts, and declarations follow their definitions.
; RUN: %opt %nvptx -passes='devshadow<cuid=u>' %s | FileCheck %s --check-prefix=CUDA
; RUN: %opt %amdgpu -passes='devshadow<cuid=u>' %s | FileCheck %s --check-prefix=HIP

; CUDA: @a_b_{{[0-9a-f]+}} =
; CUDA: @a_b_{{[0-9a-f]+}}__static__u =
; CUDA: @_1a_{{[0-9a-f]+}} =
; CUDA: @"a$b" =
; CUDA: @x_y_{{[0-9a-f]+}} =
; CUDA: @c_d_{{[0-9a-f]+}} = external

; HIP: @a.b =
; HIP: @a-b.static.u =
; HIP: @"1a" =
; HIP: @"a$b" =
; HIP: @x_y_{{[0-9a-f]+}} =
; HIP: @c.d = external
@a.b = addrspace(1) global i8 0
@a-b = internal addrspace(1) global i8 0
@"1a" = addrspace(1) global i8 0
@a$b = addrspace(1) global i8 0
@"x@y" = addrspace(1) global i8 0
@c.d = external addrspace(1) global i8
