; What clang emits for a unit with an image but nothing in it to register.

@__cuda_fatbin_wrapper = external constant i8
@{handle} = external global ptr

declare ptr @__cudaRegisterFatBinary(ptr)
declare void @__cudaRegisterFatBinaryEnd(ptr)
declare void @__cudaUnregisterFatBinary(ptr)
declare i32 @atexit(ptr)

define void @__cuda_module_dtor() nounwind {
  %handle = load ptr, ptr @{handle}
  call void @__cudaUnregisterFatBinary(ptr %handle)
  ret void
}

define void @__cuda_module_ctor() nounwind {
  %handle = call ptr @__cudaRegisterFatBinary(ptr @__cuda_fatbin_wrapper)
  store ptr %handle, ptr @{handle}
  call void @__cudaRegisterFatBinaryEnd(ptr %handle)
  %ignored = call i32 @atexit(ptr @__cuda_module_dtor)
  ret void
}
