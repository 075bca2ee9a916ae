; HIP allocates a managed variable as it is registered, so an empty slot means that failed.

declare i32 @hipPeekAtLastError()
declare ptr @hipGetErrorString(i32)
declare i32 @dprintf(i32, ptr, ...)
declare void @abort()

define ptr @__devshadow_managed_address(ptr %slot, ptr %shadow, ptr %complaint, ptr %name) nounwind {
  %address = load ptr, ptr %slot
  %missing = icmp eq ptr %address, null
  br i1 %missing, label %fail, label %ready

ready:
  ret ptr %address

fail:
  %status = call i32 @hipPeekAtLastError()
  %why = call ptr @hipGetErrorString(i32 %status)
  %ignored = call i32 (i32, ptr, ...) @dprintf(i32 2, ptr %complaint, ptr %name, ptr %why)
  call void @abort()
  unreachable
}
