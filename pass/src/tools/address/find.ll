; Walks the directory down to an address's entry. formats/src/bounds.rs has the layout.

@__devshadow.directory = external addrspace({SPACE}) global ptr addrspace(1)

define <2 x i64> @{name}{suffix}(i64 %address) nounwind norecurse {target} {
start:
  %root = load ptr addrspace(1), ptr addrspace({SPACE}) @__devshadow.directory, align 8, !invariant.load !0
  %has.root = icmp ne ptr addrspace(1) %root, null
  br i1 %has.root, label %page, label %exit, !prof !1

page:
  %page.number = lshr i64 %address, {PAGE_BITS}
  %page.index = and i64 %page.number, {LAST_ROOT_ENTRY}
  %at.page = getelementptr <2 x i64>, ptr addrspace(1) %root, i64 %page.index
  %of.page = load <2 x i64>, ptr addrspace(1) %at.page, align 16, !invariant.load !0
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
  %entry = phi <2 x i64> [ zeroinitializer, %start ], [ %of.page, %page ], [ %of.part, %descend ]
  ret <2 x i64> %entry
}

!0 = !{}
!1 = !{!"branch_weights", i32 1000, i32 1}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
