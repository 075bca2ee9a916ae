; What append.ll needs of an AMD GPU. cuda.ll says what each function does.

define i64 @{name}.lanes() {
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  ret i64 %lanes
}

define i32 @{name}.rank(i64 %lanes) {
  %halves = bitcast i64 %lanes to <2 x i32>
  %low = extractelement <2 x i32> %halves, i32 0
  %high = extractelement <2 x i32> %halves, i32 1
  %in.low = call i32 @llvm.amdgcn.mbcnt.lo(i32 %low, i32 0)
  %rank = call i32 @llvm.amdgcn.mbcnt.hi(i32 %high, i32 %in.low)
  ret i32 %rank
}

define i32 @{name}.share(i64 %lanes, i32 %value) {
  %shared = call i32 @llvm.amdgcn.readfirstlane(i32 %value)
  ret i32 %shared
}

define void @{name}.publish(i64 %lanes) {
  fence release
  call void @llvm.amdgcn.wave.barrier()
  ret void
}

; No clock is common to all of AMD's GPUs, so this counts: 8,000 cycles take at least 3 microseconds.
define i64 @{name}.nap(i64 %before) {
  call void @llvm.amdgcn.s.sleep(i32 127)
  %now = add i64 %before, 3000
  ret i64 %now
}

define i32 @{name}.block() {
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  ret i32 %block
}

declare i64 @llvm.amdgcn.ballot.i64(i1)
declare i32 @llvm.amdgcn.mbcnt.lo(i32, i32)
declare i32 @llvm.amdgcn.mbcnt.hi(i32, i32)
declare i32 @llvm.amdgcn.readfirstlane(i32)
declare void @llvm.amdgcn.wave.barrier()
declare void @llvm.amdgcn.s.sleep(i32)
declare i32 @llvm.amdgcn.workgroup.id.x()
