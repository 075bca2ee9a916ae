; How the threads of an NVIDIA warp work together.

; A bit for each thread of the warp that is here.
define i64 @{name}.lanes() {
  %lanes = call i32 asm sideeffect "activemask.b32 $0;", "=r"() convergent
  %wide = zext i32 %lanes to i64
  ret i64 %wide
}

; How many of them come before this thread.
define i32 @{name}.rank(i64 %wide) {
  %lanes = trunc i64 %wide to i32
  %below = call i32 asm "mov.u32 $0, %lanemask_lt;", "=r"()
  %before = and i32 %lanes, %below
  %rank = call i32 @llvm.ctpop.i32(i32 %before)
  ret i32 %rank
}

; The first one's value.
define i32 @{name}.share(i64 %wide, i32 %value) {
  %lanes = trunc i64 %wide to i32
  %first = call i32 @llvm.cttz.i32(i32 %lanes, i1 true)
  %shared = call i32 asm sideeffect "shfl.sync.idx.b32 $0, $1, $2, 31, $3;", "=r,r,r,r"(i32 %value, i32 %first, i32 %lanes) convergent
  ret i32 %shared
}

; Each of them sees what the others have written so far.
define void @{name}.join(i64 %wide) {
  %lanes = trunc i64 %wide to i32
  call void asm sideeffect "bar.warp.sync $0;", "r,~{memory}"(i32 %lanes) convergent
  ret void
}

; The host sees what they have all written before it sees what any of them writes next.
define void @{name}.publish(i64 %wide) {
  %lanes = trunc i64 %wide to i32
  call void asm sideeffect "bar.warp.sync $0; {fence}", "r,~{memory}"(i32 %lanes) convergent
  ret void
}

declare i32 @llvm.ctpop.i32(i32)
declare i32 @llvm.cttz.i32(i32, i1)
