; Tells the run-time library of this unit, if the program has that library.

declare extern_weak void @{loaded}(ptr)

define void @__devshadow_announce(ptr %unit) nounwind {
  %linked = icmp ne ptr @{loaded}, null
  br i1 %linked, label %tell, label %exit

tell:
  call void @{loaded}(ptr %unit)
  br label %exit

exit:
  ret void
}
