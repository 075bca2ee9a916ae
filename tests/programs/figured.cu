// What a report counts. Each line that is code ends with its count on the host and on the device.
#include "gpu.h"

#define WIDTH 8
#define STORE(place, value) \
  do { /*                                    = - 8 */ \
    place = value; /*                        = - 8 */ \
  } while (0) /*                             = - 8 */

template <class T> struct Queue {
  __device__ void push(T *p) { *p = 1; } //  = - 8
  __device__ T pop(T *p) { //                = - 0
    // Nothing instantiates this.

    return *p; //                            = - 0
  } //                                       = - 0
};

template <class T> __global__ void untested(T *p) { // = - 0
  *p = 2; //                                 = - 0
} //                                         = - 0

template <class T> T on_host(T x) { //       = 0 -
  return x; //                               = 0 -
} //                                         = 0 -

__device__ inline int unused(int x) { //     = - 0
#if 0
  x = 3;
#endif
  return x; //                               = - 0
} //                                         = - 0

constexpr int at_compile_time(int x) { return x + 1; }
constexpr int for_the_host(int x) { return x + 2; } // = 1 -
constexpr int for_the_device(int x) { return x + 3; } // = - 8
constexpr int never_named(int x) { return x + 4; } // = 0 -

template <int Way> __global__ void choose(int *p) { // = - 6
  if constexpr (Way == 0) { //               = - 2
    return; //                               = - 2
  } else if constexpr (Way == 7) {
    *p = 7; //                               = - 0
  } else { //                                = - 4
    static_assert(Way == 1); //              = - 4
  } //                                       = - 4
  *p = 5; //                                 = - 4
} //                                         = - 6

template <class F> __global__ void call(F f) { f(); } // = - 3

__global__ void tested(int *p) { //          = - 8
  constexpr int n = at_compile_time(1); //   = - 8
  Queue<int>().push(p); //                   = - 8
  auto idle = [](auto x) { //                = - 8
    return x;
  };
  STORE(*p, for_the_device(*p) + n + WIDTH); // = - 8
} //                                         = - 8

int main(int count, char **) { //            = 1 -
  int *p; //                                 = 1 -
  GPU(Malloc)((void **)&p, for_the_host(count)); // = 1 -
  tested<<<1, 8>>>(p); //                    = 1 -
  choose<0><<<1, 2>>>(p); //                 = 1 -
  choose<1><<<1, 4>>>(p); //                 = 1 -
  call<<<1, 3>>>([p] __device__ { //         = 1 3
    *p = 6; //                               = - 3
  }); //                                     = - 3
  return GPU(DeviceSynchronize)(); //        = 1 -
} //                                         = 1 -
