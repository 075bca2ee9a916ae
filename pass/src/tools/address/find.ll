; Walks the directory down from a page's entry to an address's. formats/src/bounds.rs has the layout.

define <2 x i64> @{name}{suffix}(i64 %address, <2 x i64> %of.page) nounwind norecurse {target} {
page:
  %page.word = extractelement <2 x i64> %of.page, i32 0
  %is.split = icmp slt i64 %page.word, 0
  br i1 %is.split, label %descend, label %exit

descend:
  %link = phi i64 [ %page.word, %page ], [ %word, %descend ]
  %above = phi i32 [ {PAGE_BITS}, %page ], [ %bits, %descend ]
  %bits = sub i32 %above, {TABLE_BITS}
  %low = trunc i64 %address to i32
  %number = lshr i32 %low, %bits
  %index = and i32 %number, {LAST_TABLE_ENTRY}
  %table.address = and i64 %link, u0x7FFFFFFFFFFFFFFF
  %table = inttoptr i64 %table.address to ptr addrspace(1)
  %at.part = getelementptr <2 x i64>, ptr addrspace(1) %table, i32 %index
  %of.part = load <2 x i64>, ptr addrspace(1) %at.part, align 16, !invariant.load !0
  %word = extractelement <2 x i64> %of.part, i32 0
  %is.table = icmp slt i64 %word, 0
  %has.bits = icmp uge i32 %bits, {TABLE_BITS}
  %goes.on = and i1 %is.table, %has.bits
  br i1 %goes.on, label %descend, label %exit, !llvm.loop !2

exit:
  %entry = phi <2 x i64> [ %of.page, %page ], [ %of.part, %descend ]
  ret <2 x i64> %entry
}

!0 = !{}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
