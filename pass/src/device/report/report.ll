; Reports a failed check. formats/src/finding.rs has the scheme, and table.rs the table.
;
; An entry's first word goes from 0 to 1 when a thread takes the report on, and to 2 when that is
; over. The others wait for it, since what they do next may end the context.
;
; A kernel must keep free as many registers as this needs. So what is needed twice is loaded twice,
; and volatile loads keep it that way.

@__devshadow.table = external addrspace(1) global i32
@__devshadow.mailbox = external addrspace(1) global i64

; Returns whether the word came to have this value in time.
define i1 @{name}.wait(ptr addrspace(1) %word, i32 %value, i64 %patience) {
entry:
  %start = call i64 @{name}.nap(i64 0)
  br label %look

look:
  %before = phi i64 [ %start, %entry ], [ %now, %nap ]
  %seen = load volatile i32, ptr addrspace(1) %word, align 4
  %has.come = icmp eq i32 %seen, %value
  br i1 %has.come, label %exit, label %nap

nap:
  %now = call i64 @{name}.nap(i64 %before)
  %waited = sub i64 %now, %start
  %is.late = icmp sgt i64 %waited, %patience
  br i1 %is.late, label %exit, label %look

exit:
  ret i1 %has.come
}

; Returns the end of the copy.
define ptr addrspace(1) @{name}.copy(ptr addrspace(1) %to, ptr addrspace(1) %text) {
entry:
  %size = load i32, ptr addrspace(1) %text, align 4
  br label %step

step:
  %offset = phi i32 [ 0, %entry ], [ %next, %step ]
  %source = getelementptr i8, ptr addrspace(1) %text, i32 %offset
  %target = getelementptr i8, ptr addrspace(1) %to, i32 %offset
  %word = load i32, ptr addrspace(1) %source, align 4
  store volatile i32 %word, ptr addrspace(1) %target, align 4
  %next = add i32 %offset, 4
  %has.more = icmp ult i32 %next, %size
  br i1 %has.more, label %step, label %exit, !llvm.loop !0

exit:
  %end = getelementptr i8, ptr addrspace(1) %to, i32 %size
  ret ptr addrspace(1) %end
}

; The kernel's name: the entry's own, what its launch has noted, or the empty text.
define ptr addrspace(1) @{name}.kernel(ptr addrspace(1) %entry) {
  %at.own = getelementptr i32, ptr addrspace(1) %entry, i32 1
  %own = load volatile i32, ptr addrspace(1) %at.own, align 4
  %own.name = getelementptr i32, ptr addrspace(1) @__devshadow.table, i32 %own
  %noted = call i64 @{name}.noted()
  %is.noted = icmp ne i64 %noted, 0
  %has.none = icmp eq i32 %own, 0
  %takes.noted = and i1 %has.none, %is.noted
  %noted.name = inttoptr i64 %noted to ptr addrspace(1)
  %name = select i1 %takes.noted, ptr addrspace(1) %noted.name, ptr addrspace(1) %own.name
  ret ptr addrspace(1) %name
}

define ptr addrspace(1) @{name}.list(ptr addrspace(1) %entry) {
  %at.index = getelementptr i32, ptr addrspace(1) %entry, i32 2
  %index = load volatile i32, ptr addrspace(1) %at.index, align 4
  %list = getelementptr i32, ptr addrspace(1) @__devshadow.table, i32 %index
  ret ptr addrspace(1) %list
}

; Returns whether the host has answered.
define i1 @{name}.post(ptr addrspace(1) %mailbox, i1 %is.connected, ptr addrspace(1) %entry, {operands} %operands) {
start:
  %kernel = call ptr addrspace(1) @{name}.kernel(ptr addrspace(1) %entry)
  %kernel.size = load i32, ptr addrspace(1) %kernel, align 4
  %sized = call ptr addrspace(1) @{name}.list(ptr addrspace(1) %entry)
  %site.size = load i32, ptr addrspace(1) %sized, align 4
  %texts.size = add i32 %kernel.size, %site.size
  %size = add i32 %texts.size, {HEADER_SIZE}
  %bytes = zext i32 %size to i64
  %request = or i64 %bytes, u0x100000000
  %at.taken = getelementptr i8, ptr addrspace(1) %mailbox, i32 {TAKEN}
  %taken = atomicrmw add ptr addrspace(1) %at.taken, i64 %request monotonic, align 8
  %ticket = lshr i64 %taken, 32
  %earlier = trunc i64 %taken to i32
  %offset = add i32 %earlier, {FINDINGS}
  %end = add i32 %offset, %size
  %has.ticket = icmp ult i64 %ticket, {TICKETS}
  %room = select i1 %is.connected, i32 {SIZE}, i32 {BACKLOG_SIZE}
  %has.room = icmp ule i32 %end, %room
  %fits = and i1 %has.ticket, %has.room
  br i1 %fits, label %write, label %exit

write:
  %finding = getelementptr i8, ptr addrspace(1) %mailbox, i32 %offset
  %at.operands = getelementptr [3 x i32], ptr addrspace(1) %finding, i32 2
  store volatile {operands} %operands, ptr addrspace(1) %at.operands, align 4
  %block = call [3 x i32] @{name}.block_index()
  store volatile [3 x i32] %block, ptr addrspace(1) %finding, align 4
  %thread = call [3 x i32] @{name}.thread_index()
  %at.thread = getelementptr [3 x i32], ptr addrspace(1) %finding, i32 1
  store volatile [3 x i32] %thread, ptr addrspace(1) %at.thread, align 4
  %list = call ptr addrspace(1) @{name}.list(ptr addrspace(1) %entry)
  %at.texts = getelementptr i8, ptr addrspace(1) %finding, i32 {HEADER_SIZE}
  br label %each

each:
  %to = phi ptr addrspace(1) [ %at.texts, %write ], [ %copied, %each ]
  %text = phi ptr addrspace(1) [ %kernel, %write ], [ %next.text, %each ]
  %item = phi ptr addrspace(1) [ %list, %write ], [ %next.item, %each ]
  %copied = call ptr addrspace(1) @{name}.copy(ptr addrspace(1) %to, ptr addrspace(1) %text)
  %next.item = getelementptr i32, ptr addrspace(1) %item, i32 1
  %next = load i32, ptr addrspace(1) %next.item, align 4
  %next.text = getelementptr i32, ptr addrspace(1) @__devshadow.table, i32 %next
  %is.last = icmp eq i32 %next, 0
  br i1 %is.last, label %publish, label %each

publish:
  call void @{name}.fence()
  %slots = getelementptr i8, ptr addrspace(1) %mailbox, i32 {SLOTS}
  %slot = getelementptr i32, ptr addrspace(1) %slots, i64 %ticket
  store volatile i32 %offset, ptr addrspace(1) %slot, align 4
  call void @{name}.fence()
  %at.unattended = getelementptr i8, ptr addrspace(1) %mailbox, i32 {IS_UNATTENDED}
  %unattended = load volatile i32, ptr addrspace(1) %at.unattended, align 4
  %is.attended = icmp eq i32 %unattended, 0
  %is.worth.waiting = or i1 %is.attended, {HALTS}
  %is.heard = and i1 %is.connected, %is.worth.waiting
  %patience = select i1 %is.heard, i64 {PATIENCE}, i64 0
  %is.reported = call i1 @{name}.wait(ptr addrspace(1) %slot, i32 {REPORTED}, i64 %patience)
  br i1 %is.reported, label %exit, label %give.up

give.up:
  store volatile i32 1, ptr addrspace(1) %at.unattended, align 4
  br label %exit

exit:
  %is.answered = phi i1 [ false, %start ], [ true, %publish ], [ false, %give.up ]
  ret i1 %is.answered
}

define void @{name}(i32 %index, {operands} %operands) noinline cold nounwind norecurse {target} {
start:
  %entry = getelementptr i32, ptr addrspace(1) @__devshadow.table, i32 %index
  ; Not volatile, so that the nearest cache can answer the millions that come later.
  %cached = load i32, ptr addrspace(1) %entry, align 4
  %is.over = icmp eq i32 %cached, 2
  br i1 %is.over, label %exit, label %look

look:
  %state = load volatile i32, ptr addrspace(1) %entry, align 4
  %is.new = icmp eq i32 %state, 0
  br i1 %is.new, label %claim, label %wait

claim:
  %attempt = cmpxchg ptr addrspace(1) %entry, i32 0, i32 1 {scope} monotonic monotonic, align 4
  %is.first = extractvalue { i32, i1 } %attempt, 1
  br i1 %is.first, label %first, label %wait

first:
  %at.address = getelementptr i8, ptr addrspace(1) @__devshadow.mailbox, i32 {ADDRESS}
  %on.host = load volatile ptr addrspace(1), ptr addrspace(1) %at.address, align 8
  %is.connected = icmp ne ptr addrspace(1) %on.host, null
  br i1 %is.connected, label %post, label %unheard

; The run-time library has not seen the launch, so the finding waits in the backlog.
unheard:
  call void @{name}.unheard(ptr addrspace(1) %entry)
  br label %post

post:
  %mailbox = phi ptr addrspace(1) [ %on.host, %first ], [ @__devshadow.mailbox, %unheard ]
  %is.answered = call i1 @{name}.post(ptr addrspace(1) %mailbox, i1 %is.connected, ptr addrspace(1) %entry, {operands} %operands)
  call void @{name}.obey(ptr addrspace(1) %mailbox, i1 %is.connected, i1 %is.answered)
  store volatile i32 2, ptr addrspace(1) %entry, align 4
  br label %wait

wait:
  %is.done = call i1 @{name}.wait(ptr addrspace(1) %entry, i32 2, i64 {PATIENCE})
  %is.overdue = xor i1 %is.done, true
  call void @{name}.halt_if(i1 %is.overdue)
  br label %exit

exit:
  ret void
}

declare void @llvm.trap()

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
