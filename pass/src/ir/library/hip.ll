; What our device functions need of an AMD GPU. The files for CUDA say what each function does.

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

define [3 x i32] @{name}.block_index() {
  %x = call i32 @llvm.amdgcn.workgroup.id.x()
  %y = call i32 @llvm.amdgcn.workgroup.id.y()
  %z = call i32 @llvm.amdgcn.workgroup.id.z()
  %with.x = insertvalue [3 x i32] poison, i32 %x, 0
  %with.y = insertvalue [3 x i32] %with.x, i32 %y, 1
  %index = insertvalue [3 x i32] %with.y, i32 %z, 2
  ret [3 x i32] %index
}

define [3 x i32] @{name}.thread_index() {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %with.x = insertvalue [3 x i32] poison, i32 %x, 0
  %with.y = insertvalue [3 x i32] %with.x, i32 %y, 1
  %index = insertvalue [3 x i32] %with.y, i32 %z, 2
  ret [3 x i32] %index
}

; The place of the launch's packet, which has 64 bytes.
define i64 @{name}.launch() {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %address = ptrtoint ptr addrspace(4) %packet to i64
  %launch = lshr i64 %address, 6
  ret i64 %launch
}

define void @{name}.fence() {
  fence release
  ret void
}

declare ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
declare i64 @llvm.amdgcn.ballot.i64(i1)
declare i32 @llvm.amdgcn.mbcnt.lo(i32, i32)
declare i32 @llvm.amdgcn.mbcnt.hi(i32, i32)
declare i32 @llvm.amdgcn.readfirstlane(i32)
declare void @llvm.amdgcn.wave.barrier()
declare void @llvm.amdgcn.s.sleep(i32)
declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workgroup.id.y()
declare i32 @llvm.amdgcn.workgroup.id.z()
declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workitem.id.y()
declare i32 @llvm.amdgcn.workitem.id.z()
