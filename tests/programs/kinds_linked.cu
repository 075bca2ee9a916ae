// Two files under -fgpu-rdc that share managed and pinned variables.
#include "gpu.h"

#include <devshadow.h>

#define MADE PASS_MADE(u64, "@made = linkonce_odr addrspace(1) global i64 1, !devshadow !0\n!0 = !{!\"managed\"}")
#define LOG PASS_MADE(u64, "@events = linkonce_odr addrspace(1) global i64 2, !devshadow !0\n!0 = !{!\"pinned\"}")

static DEVSHADOW_MANAGED int own = PART;
#ifdef __CLANG_RDC__
inline
#endif
DEVSHADOW_MANAGED u64 merged = 3;
extern "C" u64 made, events;

#if PART == 1
DEVSHADOW_MANAGED u64 shared = 10;
DEVSHADOW_PINNED u64 watched = 20;
#else
extern DEVSHADOW_MANAGED u64 shared;
extern DEVSHADOW_PINNED u64 watched;
#endif

static __global__ void add() {
  ADD(shared, own);
  ADD(watched, own);
  ADD(merged, 1);
  ADD(MADE, 1);
  ADD(LOG, 1);
}

#if PART == 1
void first() { add<<<1, 4>>>(); }
#else
void first();
int main() {
  EXPECT_EQ(shared + watched + own + merged + made + events, 38);
  own = 5;
  first();
  add<<<1, 4>>>();
  EXPECT_OK(GPU(DeviceSynchronize)());
  EXPECT_EQ(shared, 10 + 4 + 20);
  EXPECT_EQ(watched, 20 + 4 + 20);
  EXPECT_EQ(merged * 10000 + made * 100 + events, 110910);
  return passed();
}
#endif
