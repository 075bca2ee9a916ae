// The suffix comes from `cuid=`, else from clang's CUID, else from the source path and the command.
// DEFINE: %{names} = %inject %devshadow --cuda-device-only -S -emit-llvm
// RUN: env DEVSHADOW_OPTIONS=cuid=mine %hip %{names} -cuid=abc %s -o - | FileCheck %s --check-prefix=OPTION
// RUN: %cuda %{names} -fplugin-arg-devshadow-cuid=mine %s -o - | FileCheck %s --check-prefix=OPTION
// OPTION: @hits{{\.static\.|__static__}}mine =

// RUN: %hip %{names} -cuid=abc %s -o - | FileCheck %s --check-prefix=CLANG
// CLANG: @hits.static.b04fd23c98500190 =

// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %hip %{names} -fuse-cuid=none --offload-arch=gfx1030 --no-gpu-bundle-output %s && grep -h '^@hits' *.ll > first
// RUN: %hip %{names} -fuse-cuid=none --offload-arch=gfx1030 --no-gpu-bundle-output %s && grep -h '^@hits' *.ll > again
// RUN: %hip %{names} -fuse-cuid=none --offload-arch=gfx1030 --no-gpu-bundle-output %s -DOTHER && grep -h '^@hits' *.ll > other
// RUN: cat first again other | FileCheck %s --check-prefix=HASH
// HASH:      @hits.static.[[ID:[0-9a-f]+]] =
// HASH-COUNT-3: @hits.static.[[ID]] =
// HASH-NOT:  [[ID]]
// HASH:      @hits.static.

#include "gpu.h"

__global__ void k() { ADD(PASS_MADE(u64, "@hits = internal addrspace(1) global i64 0"), 1); }
