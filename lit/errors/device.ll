; The lines that start with `;NAME=` are the module of the case NAME. No error leaves an output.
; DEFINE: %{line} =
; DEFINE: %{check} = sed -n 's/^;%{line}= //p' %s | not %opt %nvptx -passes=devshadow -o %t.ll 2>&1 | FileCheck %s --check-prefix=%{line} && not ls %t.ll
; RUN: rm -f %t.ll

; REDEFINE: %{line} = SHARED
; RUN: %{check}
;SHARED= @x = addrspace(3) global i32 undef, !devshadow !{!"device"}
; SHARED: error: devshadow: `x` is `__shared__`
; SHARED-NEXT: help: {{.*}}copy it to a global

; REDEFINE: %{line} = THREAD
; RUN: %{check}
;THREAD= @x = thread_local global i32 0, !devshadow !{!"device"}
; THREAD: error: devshadow: `x` is thread-local
; THREAD-NEXT: help: {{.*}}ordinary global

; REDEFINE: %{line} = UNNAMED
; RUN: %{check}
;UNNAMED= @0 = global i32 0, !devshadow !{!"device"}
; UNNAMED: error: devshadow: a marked variable has no name
; UNNAMED-NEXT: help: {{.*}}name it

; REDEFINE: %{line} = MARKER
; RUN: %{check}
;MARKER= @x = global i32 0, !devshadow !{!"devise"}
; MARKER: error: devshadow: unknown marker `devise` on `x`
; MARKER-NEXT: help: {{.*}}"device"

; REDEFINE: %{line} = NUMBER
; RUN: %{check}
;NUMBER= @x = global i32 0, !devshadow !{i32 1}
; NUMBER: error: devshadow: the marker on `x` is not a string
; NUMBER-NEXT: help: {{.*}}"device"

; REDEFINE: %{line} = EMPTY
; RUN: %{check}
;EMPTY= @x = global i32 0, !devshadow !{}
; EMPTY: error: devshadow: the marker on `x` is not a string
; EMPTY-NEXT: help: {{.*}}"device"

; REDEFINE: %{line} = KINDS
; RUN: %{check}
;KINDS= @x = global i32 0, !devshadow !{!"managed"}, !devshadow !{!"pinned"}
; KINDS: error: devshadow: `x` is marked both `managed` and `pinned`
; KINDS-NEXT: help: {{.*}}one kind

; REDEFINE: %{line} = CONSTANT
; RUN: %{check}
;CONSTANT= @x = addrspace(4) global i32 0, !devshadow !{!"managed"}
; CONSTANT: error: devshadow: `x` is `const` or `__constant__`, and cannot be managed
; CONSTANT-NEXT: help: {{.*}}ordinary device variable

; REDEFINE: %{line} = CYCLE
; RUN: %{check}
;CYCLE= @x = addrspace(1) global ptr addrspace(1) @y
;CYCLE= @y = addrspace(1) constant ptr addrspace(1) @x
; CYCLE: error: devshadow: PTX cannot express the initialiser of `x`: it refers to itself
; CYCLE-NEXT: help: {{.*}}start it at zero

; REDEFINE: %{line} = TILE
; RUN: %{check}
;TILE= @x = addrspace(1) global ptr addrspace(3) @tile
;TILE= @tile = addrspace(3) global i8 undef
; TILE: error: devshadow: PTX cannot express the initialiser of `x`: it holds the address of `tile`
; TILE-NEXT: help: {{.*}}start it at zero

; REDEFINE: %{line} = DISTANCE
; RUN: %{check}
;DISTANCE= @x = global i64 sub (i64 ptrtoint (ptr @y to i64), i64 ptrtoint (ptr @z to i64))
;DISTANCE= @y = global i8 0
;DISTANCE= @z = global i8 0
; DISTANCE: error: devshadow: PTX cannot express the initialiser of `x`: it applies `sub`
; DISTANCE-NEXT: help: {{.*}}start it at zero

; REDEFINE: %{line} = ADDRESS
; RUN: %{check}
;ADDRESS= @x = global i32 0, !devshadow !{!"pinned"}
;ADDRESS= @y = constant ptr @x
; ADDRESS: error: devshadow: the address of pinned variable `x` is in the static initialiser of `y`
; ADDRESS-NEXT: help: {{.*}}in a function

; REDEFINE: %{line} = TAKEN
; RUN: %{check}
;TAKEN= @a.b = global i32 0
;TAKEN= @a_b_c88184659f622be3 = constant i32 0
; TAKEN: error: devshadow: `a.b` needs the name
; TAKEN-NEXT: help: {{.*}}exclude=

; LLVM's own sizes wrap around at 2^61 bytes.
; REDEFINE: %{line} = HUGE
; RUN: %{check}
;HUGE= @x = global [4294967296 x [4294967296 x i8]] zeroinitializer
; HUGE: error: devshadow: the size of `x` is past the limit of 1099511627776 bytes
; HUGE-NEXT: help: {{.*}}exclude=

; REDEFINE: %{line} = FIELDS
; RUN: %{check}
;FIELDS= @x = global { [1152921504606846976 x i8], [1152921504606846976 x i8], i32 } zeroinitializer
; FIELDS: error: devshadow: the size of `x` is past the limit

; REDEFINE: %{line} = RECORD
; RUN: %{check}
;RECORD= @x = global [257 x i8] zeroinitializer, !devshadow !{!"stream"}
; RECORD: error: devshadow: a record of stream `x` has 257 bytes, and must have from 1 to 256

; REDEFINE: %{line} = PLAIN
; RUN: %{check}
;PLAIN= @x = global i32 0, !devshadow !{!"stream"}
;PLAIN= define void @f() { store i32 1, ptr @x ret void }
; PLAIN: error: devshadow: stream `x` is used by a `store` in `f`, which is no append
; PLAIN-NEXT: help: {{.*}}volatile store

; REDEFINE: %{line} = PART
; RUN: %{check}
;PART= @x = global i64 0, !devshadow !{!"stream"}
;PART= define void @f() { store volatile i32 1, ptr @x ret void }
; PART: error: devshadow: stream `x` is used by a `store` in `f`, which is no append

; REDEFINE: %{line} = INDEX
; RUN: %{check}
;INDEX= @x = global { i32, i32 } zeroinitializer, !devshadow !{!"stream"}, !devshadow.labels !{!"a"}
; INDEX: error: devshadow: stream `x` has labels, but no field named `site` or `label`

; REDEFINE: %{line} = LABELS
; RUN: %{check}
;LABELS= @x = global [2 x i32] zeroinitializer, !devshadow.labels !{!"a"}
; LABELS: error: devshadow: `x` has 2 elements, but 1 labels
; LABELS-NEXT: help: {{.*}}one for each

; REDEFINE: %{line} = NAMES
; RUN: %{check}
;NAMES= @x = global { i32, i64 } zeroinitializer, !devshadow.fields !{!"a", !"a"}
; NAMES: error: devshadow: two fields of `x` are named `a`
