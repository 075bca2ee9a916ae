; Runs as a thread leaves its kernel. fold.rs has the scheme and the tables.

define void @{name}.add(ptr addrspace(1) %terms, i32 %number, i32 %index, i64 %count) {
  %term = getelementptr { ptr addrspace(1), ptr, i64 }, ptr addrspace(1) %terms, i32 %number
  %at.step = getelementptr i64, ptr addrspace(1) %term, i32 1
  %at.weight = getelementptr i64, ptr addrspace(1) %term, i32 2
  %counter = load ptr addrspace(1), ptr addrspace(1) %term, align 8, !invariant.load !0
  %variable = load ptr, ptr addrspace(1) %at.step, align 8, !invariant.load !0
  %weight = load i64, ptr addrspace(1) %at.weight, align 8, !invariant.load !0
  %step = load i64, ptr %variable, align 8
  %each = mul i64 %weight, %step
  %sum = mul i64 %each, %count
  %place = getelementptr i64, ptr addrspace(1) %counter, i32 %index
  call void asm sideeffect "red.global.add.u64 [$0], $1; // devshadow\0A", "l,l"(ptr addrspace(1) %place, i64 %sum)
  ret void
}

; What this warp's threads add to their copy's arrivals. The first thread of the copy also takes
; away the number of all its threads, so the last to come leaves zero.
define i32 @{name}.arrivals(i32 %copy, i32 %threads) {
entry:
  %block = call [3 x i32] @{name}.block_index()
  %thread = call [3 x i32] @{name}.thread_index()
  %block.x = extractvalue [3 x i32] %block, 0
  %is.early = icmp eq i32 %block.x, %copy
  br i1 %is.early, label %early, label %exit

early:
  %block.y = extractvalue [3 x i32] %block, 1
  %block.z = extractvalue [3 x i32] %block, 2
  %thread.x = extractvalue [3 x i32] %thread, 0
  %thread.y = extractvalue [3 x i32] %thread, 1
  %thread.z = extractvalue [3 x i32] %thread, 2
  %block.yz = or i32 %block.y, %block.z
  %thread.yz = or i32 %thread.y, %thread.z
  %yz = or i32 %block.yz, %thread.yz
  %any = or i32 %yz, %thread.x
  %is.first = icmp eq i32 %any, 0
  %blocks.x = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %blocks.y = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
  %blocks.z = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
  %threads.x = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %threads.y = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %threads.z = call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
  %from.here = sub i32 %blocks.x, %copy
  %rounded = add i32 %from.here, {LAST_COPY}
  %columns = udiv i32 %rounded, {COPIES}
  %rows = mul i32 %blocks.y, %blocks.z
  %blocks = mul i32 %columns, %rows
  %plane = mul i32 %threads.x, %threads.y
  %each = mul i32 %plane, %threads.z
  %all = mul i32 %blocks, %each
  %expected = select i1 %is.first, i32 %all, i32 0
  %less = sub i32 %threads, %expected
  br label %exit

exit:
  %amount = phi i32 [ %threads, %entry ], [ %less, %early ]
  ret i32 %amount
}

define void @{name}(ptr addrspace(1) %arrivals, ptr addrspace(1) %slots, ptr addrspace(1) %terms, ptr addrspace(1) %shares, ptr addrspace(1) %rows, i32 %row.count) {target} {
entry:
  %lanes = call i64 @{name}.lanes()
  %rank = call i32 @{name}.rank(i64 %lanes)
  %mask = trunc i64 %lanes to i32
  %threads = call i32 @llvm.ctpop.i32(i32 %mask)
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %copy = and i32 %block, {LAST_COPY}
  call void @{name}.join(i64 %lanes)
  %leads = icmp eq i32 %rank, 0
  br i1 %leads, label %arrive, label %decide

arrive:
  %amount = call i32 @{name}.arrivals(i32 %copy, i32 %threads)
  %word = getelementptr [{ARRIVAL_WORDS} x i32], ptr addrspace(1) %arrivals, i32 %copy
  %before = call i32 asm sideeffect "{release}.global.add.u32 $0, [$1], $2; // devshadow\0A", "=r,l,r,~{memory}"(ptr addrspace(1) %word, i32 %amount)
  %after = add i32 %before, %amount
  br label %decide

decide:
  %own = phi i32 [ 1, %entry ], [ %after, %arrive ]
  %left = call i32 @{name}.share(i64 %lanes, i32 %own)
  %is.last = icmp eq i32 %left, 0
  br i1 %is.last, label %acquire, label %exit, !prof !1

acquire:
  call void @llvm.nvvm.membar.gl()
  call void @{name}.join(i64 %lanes)
  %own.slots = getelementptr [{STRIDE} x i64], ptr addrspace(1) %slots, i32 %copy
  br label %rows.head

rows.head:
  %number = phi i32 [ %rank, %acquire ], [ %next.number, %rows.next ]
  %has.row = icmp ult i32 %number, %row.count
  br i1 %has.row, label %take, label %exit

take:
  %at.row = getelementptr <4 x i32>, ptr addrspace(1) %rows, i32 %number
  %row = load <4 x i32>, ptr addrspace(1) %at.row, align 16, !invariant.load !0
  %slot = extractelement <4 x i32> %row, i32 0
  %first = extractelement <4 x i32> %row, i32 1
  %end = extractelement <4 x i32> %row, i32 2
  %at.slot = getelementptr i64, ptr addrspace(1) %own.slots, i32 %slot
  %count = call i64 asm sideeffect "atom.global.exch.b64 $0, [$1], 0; // devshadow\0A", "=l,l"(ptr addrspace(1) %at.slot)
  %is.empty = icmp eq i64 %count, 0
  br i1 %is.empty, label %rows.next, label %spread

spread:
  %batch = phi i32 [ %first, %take ], [ %next.batch, %spread ]
  %at.batch = getelementptr <{BATCH_WORDS} x i32>, ptr addrspace(1) %shares, i32 %batch
  %words = load <{BATCH_WORDS} x i32>, ptr addrspace(1) %at.batch, align 16, !invariant.load !0
{adds}
  %next.batch = add i32 %batch, 1
  %has.more = icmp ult i32 %next.batch, %end
  br i1 %has.more, label %spread, label %rows.next, !llvm.loop !2

rows.next:
  %next.number = add i32 %number, %threads
  br label %rows.head, !llvm.loop !3

exit:
  ret void
}

declare void @llvm.nvvm.membar.gl()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.z()

!0 = !{}
!1 = !{!"branch_weights", i32 1, i32 1000}
!2 = distinct !{!2, !4}
!3 = distinct !{!3, !4}
!4 = !{!"llvm.loop.unroll.disable"}
