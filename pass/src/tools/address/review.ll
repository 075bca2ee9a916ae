; Decides whether an access that has failed its test is a fault.
;
; A pointer to a block's first byte reaches only that block. Any other may be `p - 1`, an end pointer or
; a far-offset base of another block, so the access passes if the memory that it touches is good.

; The first word of the entry that fits the address, the block's size, and whether there is one.
define { i64, i64, i1 } @{name}.block_at(i64 %address) {
  %of.page = call <2 x i64> @{name}.page(i64 %address)
  %entry = call <2 x i64> @{name}.find(i64 %address, <2 x i64> %of.page)
  %word = extractelement <2 x i64> %entry, i32 0
  %complement = extractelement <2 x i64> %entry, i32 1
  %size = xor i64 %complement, -1
  %start = and i64 %word, {NOT_FREED}
  %offset = sub i64 %address, %start
  %reach = add i64 %size, {MOST_SLACK}
  %fits = icmp ult i64 %offset, %reach
  %is.block = icmp sgt i64 %start, 0
  %is.known = and i1 %fits, %is.block
  %with.word = insertvalue { i64, i64, i1 } poison, i64 %word, 0
  %with.size = insertvalue { i64, i64, i1 } %with.word, i64 %size, 1
  %block = insertvalue { i64, i64, i1 } %with.size, i1 %is.known, 2
  ret { i64, i64, i1 } %block
}

; Whether the block is known, is not freed, and has all these bytes.
define i1 @{name}.holds({ i64, i64, i1 } %block, i64 %address, i64 %access) {
  %length = and i64 %access, {LENGTH_MASK}
  %word = extractvalue { i64, i64, i1 } %block, 0
  %size = extractvalue { i64, i64, i1 } %block, 1
  %is.known = extractvalue { i64, i64, i1 } %block, 2
  %offset = sub i64 %address, %word
  %starts.inside = icmp ult i64 %offset, %size
  %rest = sub i64 %size, %offset
  %ends.inside = icmp ule i64 %length, %rest
  %is.inside = and i1 %starts.inside, %ends.inside
  %holds = and i1 %is.known, %is.inside
  ret i1 %holds
}

; Takes the address, the length and alignment, the origin, and a variable's size or zero.
; Returns whether to report, and the operands of a `Fault`.
;
; A kernel must keep free as many registers as this needs, so it holds one block at a time.
define { i1, [4 x i64] } @{name}([4 x i64] %operands) {target} {
start:
  %address = extractvalue [4 x i64] %operands, 0
  %access = extractvalue [4 x i64] %operands, 1
  %origin = extractvalue [4 x i64] %operands, 2
  %variable = extractvalue [4 x i64] %operands, 3
  %is.variable = icmp slt i64 %variable, 0
  br i1 %is.variable, label %exit, label %at.address

at.address:
  %hit = call { i64, i64, i1 } @{name}.block_at(i64 %address)
  %hit.is.known = extractvalue { i64, i64, i1 } %hit, 2
  br i1 %hit.is.known, label %known, label %unknown

known:
  %hit.is.good = call i1 @{name}.holds({ i64, i64, i1 } %hit, i64 %address, i64 %access)
  %hit.is.bad = xor i1 %hit.is.good, true
  ; In a pool, one block's first byte is also the end of the one before.
  %hit.word = extractvalue { i64, i64, i1 } %hit, 0
  %hit.size = extractvalue { i64, i64, i1 } %hit, 1
  %hit.end = add i64 %hit.word, %hit.size
  %is.end = icmp eq i64 %hit.end, %origin
  br i1 %is.end, label %judge, label %at.origin

unknown:
  ; No GPU has memory this low.
  %is.low = icmp ult i64 %address, u0x100000000
  %origin.is.null = icmp ult i64 %origin, {NULL_PAGE}
  %follows.null = and i1 %is.low, %origin.is.null
  %is.near.null = icmp ult i64 %address, {NULL_PAGE}
  %is.null = or i1 %follows.null, %is.near.null
  br label %at.origin

at.origin:
  %is.bad.there = phi i1 [ %hit.is.bad, %known ], [ %is.null, %unknown ]
  %own = call { i64, i64, i1 } @{name}.block_at(i64 %origin)
  %own.word = extractvalue { i64, i64, i1 } %own, 0
  %own.is.known = extractvalue { i64, i64, i1 } %own, 2
  %own.start = and i64 %own.word, {NOT_FREED}
  %is.at.start = icmp eq i64 %origin, %own.start
  %is.first.byte = and i1 %own.is.known, %is.at.start
  br i1 %is.first.byte, label %sure, label %judge

sure:
  %is.within = call i1 @{name}.holds({ i64, i64, i1 } %own, i64 %address, i64 %access)
  %has.strayed = xor i1 %is.within, true
  %is.astray = or i1 %has.strayed, %is.bad.there
  br label %judge

judge:
  %is.bad = phi i1 [ %hit.is.bad, %known ], [ %is.bad.there, %at.origin ], [ %is.astray, %sure ]
  %in.blamed = phi i64 [ %address, %known ], [ %address, %at.origin ], [ %origin, %sure ]
  %alignment = lshr i64 %access, {LENGTH_BITS}
  %alignment.mask = sub i64 %alignment, 1
  %excess = and i64 %address, %alignment.mask
  %is.misaligned = icmp ne i64 %excess, 0
  %is.fault = or i1 %is.bad, %is.misaligned
  br i1 %is.fault, label %blame, label %exit

blame:
  %blamed = call { i64, i64, i1 } @{name}.block_at(i64 %in.blamed)
  %blamed.is.known = extractvalue { i64, i64, i1 } %blamed, 2
  %blamed.word = extractvalue { i64, i64, i1 } %blamed, 0
  %blamed.size = extractvalue { i64, i64, i1 } %blamed, 1
  %word = select i1 %blamed.is.known, i64 %blamed.word, i64 0
  %size = select i1 %blamed.is.known, i64 %blamed.size, i64 0
  %with.word = insertvalue [4 x i64] %operands, i64 %word, 2
  %fault = insertvalue [4 x i64] %with.word, i64 %size, 3
  br label %exit

exit:
  %is.real = phi i1 [ true, %start ], [ false, %judge ], [ true, %blame ]
  %reported = phi [4 x i64] [ %operands, %start ], [ poison, %judge ], [ %fault, %blame ]
  %with.verdict = insertvalue { i1, [4 x i64] } poison, i1 %is.real, 0
  %result = insertvalue { i1, [4 x i64] } %with.verdict, [4 x i64] %reported, 1
  ret { i1, [4 x i64] } %result
}
