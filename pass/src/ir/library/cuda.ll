; What our device functions need of an NVIDIA GPU. Assembly stands for intrinsics that change between versions.

; Sleeps a little, and gives the time in nanoseconds.
define i64 @{name}.nap(i64 %before) {
  %now = call i64 asm sideeffect "{sleep} mov.u64 $0, %globaltimer;", "=l"()
  ret i64 %now
}

; The same for all threads of a block.
define i32 @{name}.block() {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %rest = call i32 asm "{ .reg .b32 y, z; mov.u32 y, %ctaid.y; mov.u32 z, %ctaid.z; mad.lo.u32 $0, z, 257, y; }", "=r"()
  %spread = mul i32 %rest, 65599
  %block = add i32 %x, %spread
  ret i32 %block
}

define [3 x i32] @{name}.block_index() {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %with.x = insertvalue [3 x i32] poison, i32 %x, 0
  %with.y = insertvalue [3 x i32] %with.x, i32 %y, 1
  %index = insertvalue [3 x i32] %with.y, i32 %z, 2
  ret [3 x i32] %index
}

define [3 x i32] @{name}.thread_index() {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %with.x = insertvalue [3 x i32] poison, i32 %x, 0
  %with.y = insertvalue [3 x i32] %with.x, i32 %y, 1
  %index = insertvalue [3 x i32] %with.y, i32 %z, 2
  ret [3 x i32] %index
}

; The same for all threads of a launch, and different for any other that is running.
define i64 @{name}.launch() {
  %launch = call i64 asm "mov.u64 $0, %gridid;", "=l"()
  ret i64 %launch
}

; The host sees what this thread has written before it sees what it writes next.
define void @{name}.fence() {
  call void @llvm.nvvm.membar.sys()
  ret void
}

declare void @llvm.nvvm.membar.sys()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.tid.z()
