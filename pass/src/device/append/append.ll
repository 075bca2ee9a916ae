; Appends a record for each thread of the warp that is here. formats/src/channel.rs has the scheme.

; Claims room in a ring. Returns false if there is none and no use in waiting.
define i1 @{name}.claim(ptr addrspace(1) %state, i64 %cost, i64 %ring_size, i64 %patience) {
entry:
  %at.claimed = getelementptr i8, ptr addrspace(1) %state, i64 {State.claimed}
  %at.released = getelementptr i8, ptr addrspace(1) %state, i64 {State.released}
  %at.beat = getelementptr i8, ptr addrspace(1) %state, i64 {State.beat}
  %at.stuck = getelementptr i8, ptr addrspace(1) %state, i64 {State.stuck}
  %at.asking = getelementptr i8, ptr addrspace(1) %state, i64 {State.asking}
  %usable = sub i64 %ring_size, {MARGIN}
  %spare = sub i64 %usable, %cost
  %drops = icmp eq i64 %patience, 0
  br label %try

; Looking first keeps warps that wait from blocking each other with claims that they must undo.
try:
  %now = phi i64 [ 0, %entry ], [ %now, %fetch ], [ %later, %nap ]
  %since = phi i64 [ 0, %entry ], [ %since, %fetch ], [ %quiet.since, %nap ]
  %last.beat = phi i64 [ -1, %entry ], [ %last.beat, %fetch ], [ %beat, %nap ]
  %released = load volatile i64, ptr addrspace(1) %at.released, align 8
  %claimed = load volatile i64, ptr addrspace(1) %at.claimed, align 8
  %most = add i64 %released, %spare
  %may.fit = icmp ule i64 %claimed, %most
  br i1 %may.fit, label %take, label %full

take:
  %before = atomicrmw add ptr addrspace(1) %at.claimed, i64 %cost {scope} monotonic, align 8
  %fits = icmp ule i64 %before, %most
  br i1 %fits, label %done, label %undo

undo:
  %refund = sub i64 0, %cost
  %undone = atomicrmw add ptr addrspace(1) %at.claimed, i64 %refund {scope} monotonic, align 8
  br label %full

; A read of host memory is slow, so one warp makes it for all. One that would give up makes its own.
full:
  %beat = load volatile i64, ptr addrspace(1) %at.beat, align 8
  %stuck = load volatile i64, ptr addrspace(1) %at.stuck, align 8
  %stuck.here = add i64 %beat, 1
  %is.stuck = icmp eq i64 %stuck, %stuck.here
  %is.quiet = icmp eq i64 %beat, %last.beat
  %waited = sub i64 %now, %since
  %is.long = icmp sgt i64 %waited, %patience
  %is.over = and i1 %is.quiet, %is.long
  %is.hopeless = or i1 %is.stuck, %is.over
  %would.give.up = or i1 %drops, %is.hopeless
  br i1 %would.give.up, label %fetch, label %ask

ask:
  %asking = atomicrmw xchg ptr addrspace(1) %at.asking, i64 1 {scope} monotonic, align 8
  %is.first = icmp eq i64 %asking, 0
  br i1 %is.first, label %fetch, label %nap

fetch:
  %at.host = getelementptr i8, ptr addrspace(1) %state, i64 {State.host}
  %host = load ptr addrspace(1), ptr addrspace(1) %at.host, align 8
  %fresh = load volatile i64, ptr addrspace(1) %host, align 8
  %known = atomicrmw umax ptr addrspace(1) %at.released, i64 %fresh {scope} monotonic, align 8
  store volatile i64 0, ptr addrspace(1) %at.asking, align 8
  %has.more = icmp ugt i64 %fresh, %released
  br i1 %has.more, label %try, label %unchanged

unchanged:
  br i1 %drops, label %done, label %judge

judge:
  %at.host.beat = getelementptr i8, ptr addrspace(1) %state, i64 {State.host_beat}
  %host.beat = load ptr addrspace(1), ptr addrspace(1) %at.host.beat, align 8
  %fresh.beat = load volatile i64, ptr addrspace(1) %host.beat, align 8
  %known.beat = atomicrmw umax ptr addrspace(1) %at.beat, i64 %fresh.beat {scope} monotonic, align 8
  %is.still = icmp eq i64 %fresh.beat, %beat
  %gives.up = and i1 %is.hopeless, %is.still
  br i1 %gives.up, label %give.up, label %nap

give.up:
  store volatile i64 %stuck.here, ptr addrspace(1) %at.stuck, align 8
  br label %done

nap:
  %later = call i64 @{name}.nap(i64 %now)
  %quiet.since = select i1 %is.quiet, i64 %since, i64 %later
  br label %try

done:
  %has.room = phi i1 [ true, %take ], [ false, %unchanged ], [ false, %give.up ]
  ret i1 %has.room
}

; The tag of the only running launch that may be of this kernel, or zero.
define i64 @{name}.tag(ptr addrspace(1) %header, i32 %kernel) {
  %tags = load volatile <8 x i32>, ptr addrspace(1) %header, align 16
  %at.kernels = getelementptr i8, ptr addrspace(1) %header, i64 {Header.kernels}
  %kernels = load volatile <8 x i32>, ptr addrspace(1) %at.kernels, align 16
  %first = insertelement <8 x i32> poison, i32 %kernel, i32 0
  %own = shufflevector <8 x i32> %first, <8 x i32> poison, <8 x i32> zeroinitializer
  %is.own = icmp eq <8 x i32> %kernels, %own
  %is.any = icmp eq <8 x i32> %kernels, zeroinitializer
  %is.unknown = icmp eq <8 x i32> %own, zeroinitializer
  %is.open = or <8 x i1> %is.any, %is.unknown
  %fits = or <8 x i1> %is.own, %is.open
  %all = select <8 x i1> %fits, <8 x i32> %tags, <8 x i32> zeroinitializer
  %sum = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %all)
  %largest = call i32 @llvm.vector.reduce.umax.v8i32(<8 x i32> %all)
  %is.alone = icmp eq i32 %sum, %largest
  %tag = select i1 %is.alone, i32 %sum, i32 0
  %wide = zext i32 %tag to i64
  ret i64 %wide
}

declare i32 @llvm.vector.reduce.add.v8i32(<8 x i32>)
declare i32 @llvm.vector.reduce.umax.v8i32(<8 x i32>)
declare i64 @llvm.ctpop.i64(i64)
declare i64 @llvm.umax.i64(i64, i64)

define void @{name}(ptr addrspace(1) %control, ptr addrspace(1) %channel, i32 %kernel, {record} %record) convergent noinline norecurse nounwind {target} {
entry:
  %lanes = call i64 @{name}.lanes()
  %count = call i64 @llvm.ctpop.i64(i64 %lanes)
  %rank = call i32 @{name}.rank(i64 %lanes)
  %is.first = icmp eq i32 %rank, 0
  %at.rings = getelementptr i8, ptr addrspace(1) %channel, i64 {Header.rings}
  %shape = load <2 x i64>, ptr addrspace(1) %at.rings, align 16
  %sizes = extractelement <2 x i64> %shape, i32 0
  %rings = and i64 %sizes, 4294967295
  %ring_size = lshr i64 %sizes, 32
  %patience = extractelement <2 x i64> %shape, i32 1
  ; Multiplying by the golden ratio spreads any run of blocks evenly over the rings.
  %block = call i32 @{name}.block()
  %hash = mul i32 %block, -1640531527
  %fraction = zext i32 %hash to i64
  %scaled = mul i64 %fraction, %rings
  %ring = lshr i64 %scaled, 32
  %after.header = add i64 %ring, 1
  %state = getelementptr [{STATE_SIZE} x i8], ptr addrspace(1) %channel, i64 %after.header
  %slots = udiv i64 %ring_size, {LEAST_COST}
  br i1 %is.first, label %claim, label %meet

claim:
  %bytes = mul i64 %count, {size}
  %short = sub i64 %bytes, 1
  %whole.grains = udiv i64 %short, {GRAIN}
  %grains = add i64 %whole.grains, 1
  %padded = mul i64 %grains, {GRAIN}
  %cost = call i64 @llvm.umax.i64(i64 %padded, i64 {LEAST_COST})
  %has.room = call i1 @{name}.claim(ptr addrspace(1) %state, i64 %cost, i64 %ring_size, i64 %patience)
  br i1 %has.room, label %advance, label %lose

advance:
  %high = shl i64 %grains, 32
  %step = or i64 %high, 1
  %at.head = getelementptr i8, ptr addrspace(1) %state, i64 {State.head}
  %head = atomicrmw add ptr addrspace(1) %at.head, i64 %step {scope} monotonic, align 8
  %ring.grains = udiv i64 %ring_size, {GRAIN}
  %last.grain = sub i64 %ring.grains, 1
  %grains.before = lshr i64 %head, 32
  %own.grain = and i64 %grains.before, %last.grain
  %narrow.grain = trunc i64 %own.grain to i32
  br label %meet

lose:
  %at.lost = getelementptr i8, ptr addrspace(1) %control, i64 {Control.lost}
  %lost = atomicrmw add ptr addrspace(1) %at.lost, i64 %count {scope} monotonic, align 8
  br label %meet

meet:
  %turn = phi i64 [ 0, %entry ], [ %head, %advance ], [ 0, %lose ]
  %offered = phi i32 [ -1, %entry ], [ %narrow.grain, %advance ], [ -1, %lose ]
  %shared = call i32 @{name}.share(i64 %lanes, i32 %offered)
  %is.lost = icmp eq i32 %shared, -1
  br i1 %is.lost, label %exit, label %write

write:
  %at.host = getelementptr i8, ptr addrspace(1) %state, i64 {State.host}
  %host = load ptr addrspace(1), ptr addrspace(1) %at.host, align 8
  %descriptors = getelementptr i8, ptr addrspace(1) %host, i64 {DESCRIPTORS_AT}
  %records = getelementptr i64, ptr addrspace(1) %descriptors, i64 %slots
  %grain = zext i32 %shared to i64
  %warps = getelementptr [{GRAIN} x i8], ptr addrspace(1) %records, i64 %grain
  %own = getelementptr {record}, ptr addrspace(1) %warps, i32 %rank
  store {record} %record, ptr addrspace(1) %own, align {width}
  call void @{name}.publish(i64 %lanes)
  br i1 %is.first, label %describe, label %exit

describe:
  %at.stream = getelementptr i8, ptr addrspace(1) %control, i64 {Control.descriptor}
  %stream = load i64, ptr addrspace(1) %at.stream, align 8
  %place = shl i64 %grain, {PLACE_AT}
  %tag = call i64 @{name}.tag(ptr addrspace(1) %channel, i32 %kernel)
  %launch = shl i64 %tag, {TAG_AT}
  %odd = and i64 %turn, %slots
  %is.even = icmp eq i64 %odd, 0
  %even = zext i1 %is.even to i64
  %lap = shl i64 %even, {LAP_AT}
  %what = or i64 %stream, %count
  %where = or i64 %what, %place
  %when = or i64 %launch, %lap
  %descriptor = or i64 %where, %when
  %last.slot = sub i64 %slots, 1
  %slot = and i64 %turn, %last.slot
  %at.slot = getelementptr i64, ptr addrspace(1) %descriptors, i64 %slot
  store volatile i64 %descriptor, ptr addrspace(1) %at.slot, align 8
  br label %exit

exit:
  ret void
}
