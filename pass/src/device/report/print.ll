; For an image with no host code, whose findings may never be read: prints the entry's message.

@{name}_format = private addrspace(1) constant [42 x i8] c"%s\0A  block (%u,%u,%u), thread (%u,%u,%u)\0A\00"

declare i32 @vprintf(ptr, ptr)

define void @{name}.unheard(ptr addrspace(1) %entry) {
  %arguments = alloca { ptr, [3 x i32], [3 x i32] }, align 8
  %at.index = getelementptr i32, ptr addrspace(1) %entry, i32 3
  %index = load i32, ptr addrspace(1) %at.index, align 4
  %text = getelementptr i32, ptr addrspace(1) @__devshadow.table, i32 %index
  %bytes = getelementptr i32, ptr addrspace(1) %text, i32 2
  %message = addrspacecast ptr addrspace(1) %bytes to ptr
  %block = call [3 x i32] @{name}.block_index()
  %thread = call [3 x i32] @{name}.thread_index()
  %with.message = insertvalue { ptr, [3 x i32], [3 x i32] } poison, ptr %message, 0
  %with.block = insertvalue { ptr, [3 x i32], [3 x i32] } %with.message, [3 x i32] %block, 1
  %all = insertvalue { ptr, [3 x i32], [3 x i32] } %with.block, [3 x i32] %thread, 2
  store { ptr, [3 x i32], [3 x i32] } %all, ptr %arguments, align 8
  %printed = call i32 @vprintf(ptr addrspacecast (ptr addrspace(1) @{name}_format to ptr), ptr %arguments)
  ret void
}

