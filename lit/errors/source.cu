// DEFINE: %{case} =
// DEFINE: %{check} = not %hip %inject %devshadow -D%{case} -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=%{case} && not ls %t.o
// RUN: rm -f %t.o

#include "gpu.h"
#include <devshadow.h>

// REDEFINE: %{case} = TWO
// RUN: %{check}
// TWO: error: devshadow: `x` is marked both
// TWO-NEXT: help:
#ifdef TWO
DEVSHADOW_MANAGED DEVSHADOW_PINNED int x;
#endif

// REDEFINE: %{case} = DISAGREE
// RUN: %{check}
// DISAGREE: error: devshadow: `x` is marked both
// DISAGREE-NEXT: help:
#ifdef DISAGREE
extern DEVSHADOW_PINNED int x;
DEVSHADOW_MANAGED int x;
#endif

// REDEFINE: %{case} = KERNEL
// RUN: %{check}
// KERNEL: error: devshadow: `x` is a kernel or function
// KERNEL-NEXT: help:
#ifdef KERNEL
DEVSHADOW_IGNORE void fine() {}
extern "C" DEVSHADOW_MARK_("managed") __global__ void x() {}
#endif

// REDEFINE: %{case} = LOCAL
// RUN: %{check}
// LOCAL: error: devshadow: `both()::x` is local to a function that runs on the host
// LOCAL-NEXT: help:
#ifdef LOCAL
__host__ __device__ int both() { static DEVSHADOW_MANAGED int x; return ++x; }
#endif

// REDEFINE: %{case} = HOSTLOCAL
// RUN: %{check}
// HOSTLOCAL: error: devshadow: `f()::x` is local to a function
// HOSTLOCAL-NEXT: help:
#ifdef HOSTLOCAL
int f() { static DEVSHADOW_PINNED int x; return ++x; }
#endif

// REDEFINE: %{case} = SHARED
// RUN: %{check}
// SHARED: error: devshadow: `x` is `__shared__`
// SHARED-NEXT: help:
#ifdef SHARED
DEVSHADOW_PINNED __shared__ int x;
#endif

// REDEFINE: %{case} = CONSTANT
// RUN: %{check}
// CONSTANT: error: devshadow: `x` is `const` or `__constant__`, and cannot be managed
// CONSTANT-NEXT: help:
#ifdef CONSTANT
DEVSHADOW_MANAGED __constant__ int x;
#endif

// REDEFINE: %{case} = SIDES
// RUN: %{check}
// SIDES: error: devshadow: `x` is pinned on the host, but managed on the device
// SIDES-NEXT: help:
#ifdef SIDES
#ifdef __HIP_DEVICE_COMPILE__
DEVSHADOW_MANAGED int x;
#else
__device__ DEVSHADOW_PINNED int x;
#endif
#endif

// REDEFINE: %{case} = ADDRESS
// RUN: %{check}
// ADDRESS: error: devshadow: the address of managed variable `x` is in the static initialiser of `on_host`
// ADDRESS-NEXT: help:
#ifdef ADDRESS
DEVSHADOW_MANAGED int x;
int *on_host = &x;
#endif

// REDEFINE: %{case} = POINTER
// RUN: %{check}
// POINTER: error: devshadow: managed variable `x` is initialised with an address
// POINTER-NEXT: help:
#ifdef POINTER
__device__ int target;
DEVSHADOW_MANAGED int *x = &target;
#endif

// REDEFINE: %{case} = SIZE
// RUN: %{check}
// SIZE: error: devshadow: the host declares `hits` with 4 bytes, but the device variable has 8
// SIZE-NEXT: help:
#ifdef SIZE
extern "C" int hits;
__global__ void k() { ADD(PASS_MADE(u64, "@hits = global i64 0"), 1); }
int f() { return from_symbol<int>(&hits); }
#endif

// Under -fgpu-rdc it is one variable, which tests/programs/kinds_linked.cu checks.
// REDEFINE: %{case} = INLINE
// RUN: %{check}
// INLINE: error: devshadow: managed variable `x` is `inline`
// INLINE-NEXT: help: compile with `-fgpu-rdc`
#ifdef INLINE
inline DEVSHADOW_MANAGED int x;
#endif
