; The runtime fills a managed variable's slot when it loads the image. Asking
; for the symbol's address makes it do so, and says why if it cannot.

declare i32 @cudaGetSymbolAddress(ptr, ptr)
declare ptr @cudaGetErrorString(i32)
declare i32 @dprintf(i32, ptr, ...)
declare void @abort()

define ptr @__devshadow_managed_address(ptr %slot, ptr %shadow, ptr %complaint, ptr %name) nounwind {
  %out = alloca ptr
  %known = load atomic ptr, ptr %slot acquire, align 8
  %first = icmp eq ptr %known, null
  br i1 %first, label %ask, label %ready

ready:
  ret ptr %known

ask:
  %status = call i32 @cudaGetSymbolAddress(ptr %out, ptr %shadow)
  %ok = icmp eq i32 %status, 0
  br i1 %ok, label %remember, label %fail

remember:
  %address = load ptr, ptr %out
  store atomic ptr %address, ptr %slot release, align 8
  ret ptr %address

fail:
  %why = call ptr @cudaGetErrorString(i32 %status)
  %ignored = call i32 (i32, ptr, ...) @dprintf(i32 2, ptr %complaint, ptr %name, ptr %why)
  call void @abort()
  unreachable
}
