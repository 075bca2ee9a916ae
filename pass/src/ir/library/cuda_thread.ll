; The functions of cuda_warp.ll, for threads that must each work alone.

define i64 @{name}.lanes() {
  ret i64 1
}

define i32 @{name}.rank(i64 %lanes) {
  ret i32 0
}

define i32 @{name}.share(i64 %lanes, i32 %value) {
  ret i32 %value
}

define void @{name}.join(i64 %lanes) {
  ret void
}

define void @{name}.publish(i64 %lanes) {
  call void @{name}.fence()
  ret void
}

declare i32 @llvm.ctpop.i32(i32)
