; Counts a hit of a site, and tells the host whenever the count enters another of a fuzzer's ranges.
;
; A site's word holds the launch that hit it last, and below that the count. Plain loads and stores
; never make a thread wait for the host or for another thread. Racing threads lose counts, as they do on the host.

define void @{name}(ptr addrspace(1) %variable, i32 %site, i8 %width, i64 %left, i64 %right) {attributes} nounwind {target} {
entry:
  %launch = call i64 @{name}.launch()
  %short = trunc i64 %launch to i32
  %next = add i32 %short, 1
  %stamp = shl i32 %next, 8
  %words = getelementptr i8, ptr addrspace(1) %variable, i32 {HEADER_SIZE}
  %at.word = getelementptr i32, ptr addrspace(1) %words, i32 %site
  %word = load i32, ptr addrspace(1) %at.word, align 4
  %since = sub i32 %word, %stamp
  %is.current = icmp ult i32 %since, 256
  %before = select i1 %is.current, i32 %since, i32 0
  ; Only one block counts on, so that a large grid writes little across the bus.
  %block = call i32 @{name}.block()
  %is.first = icmp eq i32 %block, 0
  %most = select i1 %is.first, i32 128, i32 1
  %has.room = icmp ult i32 %before, %most
  %differ = icmp ne i64 %left, %right
  %is.news = and i1 %has.room, %differ
  br i1 %is.news, label %count, label %exit

count:
  %hits = add i32 %before, 1
  %new.word = or i32 %stamp, %hits
  store i32 %new.word, ptr addrspace(1) %at.word, align 4
  %is.few = icmp ult i32 %hits, 4
  %shared.bits = and i32 %hits, %before
  %is.power = icmp eq i32 %shared.bits, 0
  %is.new.range = or i1 %is.few, %is.power
  %marks = load ptr addrspace(1), ptr addrspace(1) %variable, align 8, !invariant.load !0
  %is.connected = icmp ne ptr addrspace(1) %marks, null
  %tells = and i1 %is.new.range, %is.connected
  br i1 %tells, label %tell, label %exit

tell:
  %at.mark = getelementptr i8, ptr addrspace(1) %marks, i32 %site
  {tell}
  br label %exit

exit:
  ret void
}

!0 = !{}
