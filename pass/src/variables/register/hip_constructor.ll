; Relocatable units share the handle: the first to come registers the image,
; and the first to go unregisters it.

@__hip_fatbin_wrapper = external constant i8
@{handle} = external global ptr

declare ptr @__hipRegisterFatBinary(ptr)
declare void @__hipUnregisterFatBinary(ptr)
declare i32 @atexit(ptr)

define void @__hip_module_dtor() nounwind {
  %handle = load ptr, ptr @{handle}
  %gone = icmp eq ptr %handle, null
  br i1 %gone, label %exit, label %unregister

unregister:
  call void @__hipUnregisterFatBinary(ptr %handle)
  store ptr null, ptr @{handle}
  br label %exit

exit:
  ret void
}

define void @__hip_module_ctor() nounwind {
  %known = load ptr, ptr @{handle}
  %first = icmp eq ptr %known, null
  br i1 %first, label %register, label %exit

register:
  %handle = call ptr @__hipRegisterFatBinary(ptr @__hip_fatbin_wrapper)
  store ptr %handle, ptr @{handle}
  br label %exit

exit:
  %ignored = call i32 @atexit(ptr @__hip_module_dtor)
  ret void
}
