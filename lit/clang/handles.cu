// A glob passes over what has no storage: textures, surfaces, and clang's `threadIdx` and its kin.
// DEFINE: %{every} = %devshadow -O0 -Rpass=devshadow -fplugin-arg-devshadow-pinned=* -c %s -o %t.o
// RUN: %cuda %{every} 2>&1 | FileCheck %s --implicit-check-not=exposed
// RUN: %hip %{every} 2>&1 | FileCheck %s --implicit-check-not=exposed
// RUN: %cuda %devshadow -O0 -fplugin-arg-devshadow-pinned=* %device_ir %s | not grep threadIdx__pinned
// RUN: not %cuda %devshadow -DMARKED -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=MARKED

#include "gpu.h"
#include <devshadow.h>

template <class T, int Dimensions, int Mode> struct __attribute__((device_builtin_texture_type)) texture { int description[4]; };
template <class T, int Dimensions> struct __attribute__((device_builtin_surface_type)) surface { int description[4]; };

#ifdef MARKED
// MARKED: error: devshadow: `picture` is a texture, surface or sampler reference
DEVSHADOW_MARK_("pinned")
#endif
texture<float, 2, 0> picture;
surface<void, 2> canvas;

// CHECK: exposed pinned variable `plain`
__device__ int plain;

#ifdef __CUDA__
#include <__clang_cuda_builtin_vars.h>
__global__ void k(const void **out) { *out = &(const char &)threadIdx; }
#endif
