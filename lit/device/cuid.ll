; Two units of one source name get different CUIDs, and each architecture of one unit the same.
; RUN: %opt %nvptx -passes=devshadow < %s | grep -o '@hits__static__[0-9a-f]* =' > %t.first
; RUN: sed 's/@first/@second/' %s | %opt %nvptx -passes=devshadow | grep -o '@hits__static__[0-9a-f]* =' > %t.second
; RUN: sed 's/i64 1 /i64 2 /' %s | %opt %nvptx -passes=devshadow | grep -o '@hits__static__[0-9a-f]* =' | diff %t.first -
; RUN: not diff %t.first %t.second

source_filename = "kernel.cu"

@hits = internal addrspace(1) global i64 0

define ptx_kernel void @first() {
  atomicrmw add ptr addrspace(1) @hits, i64 1 monotonic
  ret void
}
