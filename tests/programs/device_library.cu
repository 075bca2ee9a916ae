// A tool's device library, to be compiled to bitcode and linked into device_library_user.cu.
#include "gpu.h"

#include <devshadow.h>

DEVSHADOW_PINNED int progress = 10;
DEVSHADOW_MANAGED int total = 20;
DEVSHADOW_IGNORE __device__ int scratch;
__device__ int plain = 30;
static DEVSHADOW_DEVICE int own = 40;
DEVSHADOW_DEVICE int marked = 50;

#if IS_HIP
__managed__ int native = 60;
#else
DEVSHADOW_MANAGED int native = 60;
#endif

extern "C" __device__ void hook() {
  ADD(progress, 1), ADD(total, 2), ADD(scratch, 3), ADD(plain, 4), ADD(own, 5), ADD(marked, 6), ADD(native, 7);
}
