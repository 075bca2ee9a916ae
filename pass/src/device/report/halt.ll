; For a site that halts. The trap ends the context, and with it the threads that wait for this report.

define void @{name}.halt_if(i1 %must) {
start:
  br i1 %must, label %halt, label %exit

halt:
  call void @llvm.trap()
  br label %exit

exit:
  ret void
}

; A finding in the backlog would end with the context, so its thread goes on.
define void @{name}.obey(ptr addrspace(1) %mailbox, i1 %is.connected, i1 %is.answered) {
  call void @{name}.fence()
  %at.order = getelementptr i8, ptr addrspace(1) %mailbox, i32 {MUST_HALT}
  %order = load volatile i32, ptr addrspace(1) %at.order, align 4
  %has.no.order = icmp eq i32 %order, 0
  %is.excused = and i1 %is.answered, %has.no.order
  %is.guilty = xor i1 %is.excused, true
  %must = and i1 %is.guilty, %is.connected
  call void @{name}.halt_if(i1 %must)
  ret void
}

