// One function for each of UBSan's checks: `app host FIRST LAST` runs some on the host, and `app
// device FIRST LAST` in a kernel. With `clean` after that, their operands break no rule.
#include "gpu.h"

#include <string.h>

#define BOTH __host__ __device__

enum Small { ONE = 1, THREE = 3 };
struct Bits { unsigned low : 3; };
struct Pair { int first, second; BOTH long address() { return (long)this; } };

BOTH long bind(const int &reference) { return (long)&reference; }
BOTH __attribute__((nonnull)) long demand(int *pointer) { return (long)pointer; }
BOTH __attribute__((returns_nonnull)) int *promise(int *pointer) { return pointer; }
BOTH long demand_kindly(int *_Nonnull pointer) { return (long)pointer; }
BOTH int *_Nonnull promise_kindly(int *pointer) { return pointer; }
BOTH int forgetful(long value) { if (value == 0) return 7; }
BOTH __attribute__((no_sanitize("undefined"))) int exempt(int a) { return a + 0x7fffffff; }
BOTH int listed(int a) { return a + 0x7ffffffe; }
template <class T> BOTH T from_byte(char byte) { T value{}; __builtin_memcpy(&value, &byte, 1); return value; }

// `bad` is 1 or 0.
BOTH long run(int which, int bad) {
  int array[4] = {1, 2, 3, 4}, most = 0x7fffffff, least = -most - 1;
  int *null_if_bad = (int *)(4096L - 4096 * bad);
  switch (which) {
  case 0: return (65535 + bad) * (1 + 65536 * bad);
  case 1: return most + bad;
  case 2: return least - bad;
  case 3: return -(least + 1 - bad);
  case 4: return 0x7fffffffffffffffL + bad;
  case 5: return (long)(((__int128)1 << 100) * ((__int128)1 << 40 * bad) >> 64);
  case 6: return 1 << 33 * bad;
  case 7: return 8 >> -bad;
  case 8: return (1 - 2 * bad) << 2;
  case 9: return (1 + 4 * bad) << 30;
  case 10: return (long)&array[9 * bad] - (long)array + (long)(array + 4 + bad) - (long)array;
  case 11: return (int)(1e10f * bad);
  case 12: return (unsigned char)(-2.5 * bad);
  case 13: return from_byte<bool>(7 * bad) ? 1 : 0;
  case 14: return from_byte<Small>(1 + 8 * bad);
  case 15: return bind(*null_if_bad);
  case 16: return ((Pair *)null_if_bad)->address();
  case 17: return bind(*(int *)(4096L + bad));
  case 18: return (long)(null_if_bad + 3);
  case 19: return (long)((int *)-64L + 100 * bad);
  case 20: return (long)((char *)(1L << 46) + (unsigned long)-bad);
  case 21: return (long)((char *)(1L << 46) - (unsigned long)-bad);
  case 22: return (long)((long *)(1L << 46) + ((long)bad << 61));
  case 23: return (long)((char *)(1L << 46) - ((long)bad << 46));
  case 24: return __builtin_ctz(1 - bad) & 1 - bad;
  case 25: return demand(null_if_bad);
  case 26: return (long)promise(null_if_bad);
  case 27: return (long)__builtin_assume_aligned((void *)(4096L + 8 * bad), 64);
  case 28: return exempt(bad) & 0;
  case 29: return listed(2 * bad);
  // Those that are checked on request.
  case 30: return 0u - bad;
  case 31: return 0x40000000u << 2 * bad;
  case 32: { unsigned char narrow = 255u + bad; return narrow; }
  case 33: { signed char narrow = 127 + bad; return narrow; }
  case 34: { unsigned other = -bad; return other; }
  case 35: { Bits bits; bits.low = 7u + bad; return bits.low; }
  case 36: return 1.0f / (1 - bad) > 2;
  case 37: return demand_kindly(null_if_bad);
  case 38: return (long)promise_kindly(null_if_bad);
  // The program does not get past these on the host.
  case 39: return 5 / (1 - bad);
  case 40: return least % (1 - 2 * bad);
  case 41: return forgetful(bad);
  case 42: if (bad) __builtin_unreachable();
  }
  return 0;
}

__device__ long results[64];

// Only thread 5 of block 1 is asked to break a rule.
__global__ void check(int which, int bad) {
  long result = run(which, bad && THREAD_INDEX == BLOCK + 5);
  if (THREAD_INDEX == 0)
    results[which] = result;
}

int main(int count, char **arguments) {
  int bad = count < 5;
  for (int which = atoi(arguments[2]); which <= atoi(arguments[3]); ++which) {
    if (!strcmp(arguments[1], "host")) {
      volatile long result = run(which, bad);
    } else {
      check<<<2, BLOCK>>>(which, bad);
      EXPECT_OK(GPU(DeviceSynchronize)());
      EXPECT_EQ(from_symbol<long>(results, which * sizeof(long)), run(which, 0));
    }
    fprintf(stderr, "after %d\n", which);
  }
  return passed();
}
