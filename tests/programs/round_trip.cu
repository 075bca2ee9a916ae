// Variables of each linkage and address space, read and written from the host.
#include "gpu.h"

struct Mixed {
  char tag;
  double weight;
};

extern "C" {
extern u64 hits, private_hits, weak_hits, common_hits, generic_hits, write_only, never_used;
extern int step, constant_step;
extern unsigned bins[];
extern Mixed mixed;
extern u64 odd asm("1 odd.name-é");
u64 defined_on_host;
}

__global__ void count() {
  int by = PASS_MADE(int, "@step = internal addrspace(1) global i32 1") *
           PASS_MADE(int, "@constant_step = addrspace(4) global i32 1");
  ADD(PASS_MADE(u64, "@hits = internal addrspace(1) global i64 3"), by);
  ADD(PASS_MADE(u64, "@private_hits = private unnamed_addr addrspace(1) global i64 0"), 1);
  ADD(PASS_MADE(u64, "@weak_hits = linkonce_odr hidden addrspace(1) global i64 0"), 2);
  ADD(PASS_MADE(u64, "@common_hits = common addrspace(1) global i64 0"), 3);
  ADD(PASS_MADE(u64, "@generic_hits = global i64 0"), 4);
  ADD(PASS_MADE(u64, "@\"1 odd.name-é\" = addrspace(1) global i64 0"), 5);
  ADD(PASS_MADE(u64, "@defined_on_host = internal addrspace(1) global i64 0"), 6);
  ADD((&PASS_MADE(unsigned, "@bins = internal addrspace(1) global [5 x i32] zeroinitializer"))[THREAD_INDEX % 5], 1);
  PASS_MADE(u64, "@write_only = internal addrspace(1) global i64 0") = 77;
  pass_variable("@never_used = internal addrspace(1) global i64 9");
  pass_variable("@mixed = internal addrspace(1) global { i8, double } { i8 7, double 2.5 }");
}

int main() {
  EXPECT_EQ(from_symbol<u64>(&hits), 3);
  to_symbol(&step, 5);
  to_symbol(&constant_step, 2);
  count<<<1, 32>>>();
  EXPECT_OK(GPU(DeviceSynchronize)());

  EXPECT_EQ(from_symbol<u64>(&hits), 3 + 32 * 5 * 2);
  EXPECT_EQ(from_symbol<u64>(&private_hits), 32);
  EXPECT_EQ(from_symbol<u64>(&weak_hits), 64);
  EXPECT_EQ(from_symbol<u64>(&common_hits), 96);
  EXPECT_EQ(from_symbol<u64>(&generic_hits), 128);
  EXPECT_EQ(from_symbol<u64>(&odd), 160);
  EXPECT_EQ(from_symbol<u64>(&defined_on_host), 192);
  EXPECT_EQ(from_symbol<u64>(&write_only), 77);
  EXPECT_EQ(from_symbol<u64>(&never_used), 9);
  EXPECT_EQ(from_symbol<Mixed>(&mixed).weight * 2, 5);
  size_t size;
  EXPECT_OK(GPU(GetSymbolSize)(&size, (const void *)bins));
  EXPECT_EQ(size, 20);
  EXPECT_EQ(from_symbol<unsigned>(bins, 4), 7);
  EXPECT_EQ(from_symbol<unsigned>(bins, 16), 6);
  return passed();
}
