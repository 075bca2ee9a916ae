; Counts a hit of a site, and tells the host whenever the count enters another of a fuzzer's ranges.
;
; A site's word holds the launch that hit it last, and below that the count. Plain loads and stores
; never make a thread wait for the host or for another thread. Racing threads lose counts, as they do on the host.
;
; A short kernel would still spend most of its time waiting for those loads. So a thread that is given
; a header as `%own.header` counts in `%own.count`, which becomes a register, and only stores.

define i1 @{name}.starts_range(i32 %hits, i32 %before) {
  %is.few = icmp ult i32 %hits, 4
  %shared.bits = and i32 %hits, %before
  %is.power = icmp eq i32 %shared.bits, 0
  %starts = or i1 %is.few, %is.power
  ret i1 %starts
}

define void @{name}.tell([2 x ptr addrspace(1)] %header, i32 %site, i32 %hits, i8 %width, i64 %left, i64 %right) {
  %marks = extractvalue [2 x ptr addrspace(1)] %header, 0
  %at.mark = getelementptr i8, ptr addrspace(1) %marks, i32 %site
  {tell}
  ret void
}

define void @{name}(ptr addrspace(1) %variable, [2 x ptr addrspace(1)] %own.header, ptr %own.count, i32 %site, i8 %width, i64 %left, i64 %right) {attributes} nounwind {target} {
entry:
  %launch = call i64 @{name}.launch()
  %short = trunc i64 %launch to i32
  %next = add i32 %short, 1
  %stamp = shl i32 %next, 8
  %words = getelementptr i8, ptr addrspace(1) %variable, i32 {HEADER_SIZE}
  %at.word = getelementptr i32, ptr addrspace(1) %words, i32 %site
  %differ = icmp ne i64 %left, %right
  %own.marks = extractvalue [2 x ptr addrspace(1)] %own.header, 0
  %counts.alone = icmp ne ptr addrspace(1) %own.marks, null
  br i1 %counts.alone, label %alone, label %together, !prof !1

alone:
  %own.before = load i32, ptr %own.count, align 4
  %own.has.room = icmp ult i32 %own.before, 128
  %own.is.news = and i1 %own.has.room, %differ
  %own.step = zext i1 %own.is.news to i32
  %own.hits = add i32 %own.before, %own.step
  store i32 %own.hits, ptr %own.count, align 4
  %own.starts = call i1 @{name}.starts_range(i32 %own.hits, i32 %own.before)
  %own.tells = and i1 %own.is.news, %own.starts
  br i1 %own.tells, label %alone.tell, label %exit

alone.tell:
  ; This keeps the other blocks from telling of a first hit.
  %own.word = or i32 %stamp, 1
  store i32 %own.word, ptr addrspace(1) %at.word, align 4
  call void @{name}.tell([2 x ptr addrspace(1)] %own.header, i32 %site, i32 %own.hits, i8 %width, i64 %left, i64 %right)
  br label %exit

together:
  %word = load i32, ptr addrspace(1) %at.word, align 4
  %since = sub i32 %word, %stamp
  %is.current = icmp ult i32 %since, 256
  %before = select i1 %is.current, i32 %since, i32 0
  ; Only one block counts on, so that a large grid writes little across the bus.
  %block = call i32 @{name}.block()
  %is.first = icmp eq i32 %block, 0
  %most = select i1 %is.first, i32 128, i32 1
  %has.room = icmp ult i32 %before, %most
  %is.news = and i1 %has.room, %differ
  br i1 %is.news, label %count, label %exit

count:
  %hits = add i32 %before, 1
  %new.word = or i32 %stamp, %hits
  store i32 %new.word, ptr addrspace(1) %at.word, align 4
  %starts = call i1 @{name}.starts_range(i32 %hits, i32 %before)
  %header = load [2 x ptr addrspace(1)], ptr addrspace(1) %variable, align 16, !invariant.load !0
  %marks = extractvalue [2 x ptr addrspace(1)] %header, 0
  %is.connected = icmp ne ptr addrspace(1) %marks, null
  %tells = and i1 %starts, %is.connected
  br i1 %tells, label %tell, label %exit

tell:
  call void @{name}.tell([2 x ptr addrspace(1)] %header, i32 %site, i32 %hits, i8 %width, i64 %left, i64 %right)
  br label %exit

exit:
  ret void
}

!0 = !{}
!1 = !{!"branch_weights", i32 1000, i32 1}
