; Several units can define one variable, and each registration would allocate it anew.

declare void @__hipRegisterManagedVar(ptr, ptr, ptr, ptr, i64, i32)

define void @__devshadow_register_managed(ptr %handle, ptr %slot, ptr %initial, ptr %symbol, i64 %size, i32 %align) nounwind {
  %address = load ptr, ptr %slot
  %first = icmp eq ptr %address, null
  br i1 %first, label %register, label %exit

register:
  call void @__hipRegisterManagedVar(ptr %handle, ptr %slot, ptr %initial, ptr %symbol, i64 %size, i32 %align)
  br label %exit

exit:
  ret void
}
