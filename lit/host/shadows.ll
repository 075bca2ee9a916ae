; What becomes of each host global that has a device variable's name.
; RUN: %opt -passes='devshadow<manifest=%inputs/manifest.json>' < %s -o %t.ll 2>%t.err
; RUN: FileCheck %s --implicit-check-not="hidden alias" --implicit-check-not='call {{.*}}@__cudaRegisterFatBinary(' < %t.ll
; RUN: FileCheck %s --check-prefix=WARN --implicit-check-not=warning < %t.err
; RUN: %opt -passes='devshadow<manifest=%inputs/manifest.json>' < %t.ll | diff %t.ll -

; A manifest saved with a byte order mark and CRLF is the same manifest.
; RUN: sed -e '1s/^/\xef\xbb\xbf/' -e 's/$/\r/' %inputs/manifest.json > %t.json
; RUN: %opt -passes='devshadow<manifest=%t.json>' < %s | diff %t.ll -

target triple = "x86_64-unknown-linux-gnu"

; CHECK-DAG: @declared = internal global i64 undef
; CHECK-DAG: @defined = dso_local global i32 5
; CHECK-DAG: @loaded = external global i32
; CHECK-DAG: @copied = external global i32
; CHECK-DAG: [[OWN:@[^ ]+]] = private constant {{.*}} c"own__static__u\00"
@declared = external global i64
@defined = dso_local global i32 5
@own = internal global i32 undef
@loaded = external global i32
@copied = external global i32
@idle = external global i32
@own.name = private constant [4 x i8] c"own\00"

; The C library has an `open`, so the shadow cannot have that name.
; CHECK-DAG: @__devshadow_shadow.open = internal global [40 x i8] undef
@open = external global [0 x i32]

; Clang's own registration gets no row to register, and a constant is flagged.
; CHECK-DAG: @__devshadow_rows = {{.*}}{ ptr @declared, ptr @__devshadow_names, i64 8, i64 0, ptr null }{{.*}}{ ptr @defined, {{.*}}i64 4, i64 1, ptr null }{{.*}}{ ptr @own, ptr null,

; WARN: warning: devshadow: the host's `loaded` is read or written by host code
; WARN-NEXT: help: {{.*}}`managed`{{.*}}`exclude`
; WARN: warning: devshadow: the host's `copied` is read or written by host code
; WARN: warning: devshadow: the host names `idle`, but no device code in this file uses it
; WARN-NEXT: help: {{.*}}-fgpu-rdc

; CHECK-LABEL: define i32 @function(
define i32 @function(ptr %out) {
  call void @cudaMemcpyFromSymbol(ptr @declared, ptr @open, ptr @defined, ptr @idle)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr @copied, i64 4, i1 false)
  %value = load i32, ptr getelementptr (i8, ptr @loaded, i64 0)
  ret i32 %value
}

; CHECK-LABEL: define internal void @__cuda_module_ctor(
; CHECK-NEXT: %handle = call ptr @__cudaRegisterFatBinary(
; CHECK-NEXT: call void @__cudaRegisterVar(ptr %handle, ptr @own, ptr [[OWN]], ptr [[OWN]],
; CHECK-NEXT: call void @__devshadow_register(ptr %handle)
; CHECK-NEXT: call void @__cudaRegisterFatBinaryEnd(
define internal void @__cuda_module_ctor() {
  %handle = call ptr @__cudaRegisterFatBinary(ptr null)
  call void @__cudaRegisterVar(ptr %handle, ptr @own, ptr @own.name, ptr @own.name, i32 0, i64 4, i32 0, i32 0)
  call void @__cudaRegisterFatBinaryEnd(ptr %handle)
  ret void
}

; One call in a loop registers them all.
; CHECK-LABEL: define internal void @__devshadow_register_rows(
; CHECK: call void @__cudaRegisterVar(
; CHECK-NOT: call void @__cudaRegisterVar(

declare void @cudaMemcpyFromSymbol(ptr, ptr, ptr, ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare ptr @__cudaRegisterFatBinary(ptr)
declare void @__cudaRegisterFatBinaryEnd(ptr)
declare void @__cudaRegisterVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32)
