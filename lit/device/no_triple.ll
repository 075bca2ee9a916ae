; A module with no triple gets the one that its kernels are for.
; RUN: sed s/CONVENTION/ptx_kernel/ %s | %opt -passes=devshadow | FileCheck %s --check-prefix=CUDA
; RUN: sed s/CONVENTION/amdgpu_kernel/ %s | %opt -passes=devshadow | FileCheck %s --check-prefix=HIP
; CUDA: target triple = "nvptx64-nvidia-cuda"
; CUDA: @hits__static__{{.*}} externally_initialized
; HIP: target triple = "amdgcn-amd-amdhsa"
; HIP: @hits.static.{{.*}} externally_initialized

@hits = internal addrspace(1) global i64 0

define CONVENTION void @kernel() {
  atomicrmw add ptr addrspace(1) @hits, i64 1 monotonic
  ret void
}
