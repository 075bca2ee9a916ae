/* What CUDA code takes for granted under nvcc, and clang lacks. `devshadow build` and
   `devshadow cc --nvcc-compat` put this in front of each CUDA file. It needs nothing else of devshadow. */
#pragma once
#pragma clang system_header

#ifdef __CUDA__

/* This also gives host code `isfinite`, `isnan` and their like without `std::`. */
#include <math.h>
/* Under nvcc a kernel may use `new` without this. */
#include <new>
#include <type_traits>

/* NVIDIA's own libraries support clang, and must not take it for nvcc. They decide in these headers. */
#if __has_include(<cuda/std/__cccl/compiler.h>)
#include <cuda/std/__cccl/compiler.h>
#endif
#if __has_include(<nv/target>)
#include <nv/target>
#endif

/* Projects hide their kernels from other compilers, and CUTLASS its newer ones from older releases. */
#ifndef __NVCC__
#define __NVCC__ 1
#endif
#ifndef __DEVSHADOW_NVCC_BUILD
#define __DEVSHADOW_NVCC_BUILD 0
#endif
#ifndef __CUDACC_VER_MAJOR__
#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ __DEVSHADOW_NVCC_BUILD
#endif
#ifndef __CUDA_API_VER_MAJOR__
#define __CUDA_API_VER_MAJOR__ __CUDACC_VER_MAJOR__
#define __CUDA_API_VER_MINOR__ __CUDACC_VER_MINOR__
#endif

/* On the command line it would have CUDA's headers include <new> before a kernel's `malloc` is declared. */
#ifdef __DEVSHADOW_EXTENDED_LAMBDA
#define __CUDACC_EXTENDED_LAMBDA__ 1
#include <functional>
#include <utility>
#endif

/* Under clang a lambda is the same type on both sides, and needs no wrapper. */
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

/* What devshadow's `ld` must add to a link that has this object. */
#if defined(__DEVSHADOW_NEEDS) && !defined(__CUDA_ARCH__)
asm(".pushsection .devshadow.needs, \"MS\", @progbits, 1\n.asciz \"" __DEVSHADOW_NEEDS "\"\n.popsection");
#endif

/* The table of an abstract class names these, and no device library has them. */
#ifdef __CUDA_ARCH__
extern "C" inline __device__ void __cxa_pure_virtual() { __builtin_trap(); }
extern "C" inline __device__ void __cxa_deleted_virtual() { __builtin_trap(); }
#endif

/* The corrected copies of files in nvcc's dialect use these two. */
#define __DEVSHADOW_PRAGMA(...) _Pragma(#__VA_ARGS__)
namespace __devshadow_nvcc {
template <class T> union Uninitialized {
  __device__ Uninitialized() {}
  __device__ ~Uninitialized() {}
  T value;
};
} // namespace __devshadow_nvcc

/* `min` and `max` in host code. Clang has them for the device. */
#define DEVSHADOW_MIN_MAX(Result, Left, Right)                                                \
  inline __host__ Result min(Left a, Right b) { return (Result)b < (Result)a ? b : a; }       \
  inline __host__ Result max(Left a, Right b) { return (Result)a < (Result)b ? b : a; }
#define DEVSHADOW_INTEGERS(Signed)                                                            \
  DEVSHADOW_MIN_MAX(Signed, Signed, Signed)                                                   \
  DEVSHADOW_MIN_MAX(unsigned Signed, unsigned Signed, unsigned Signed)                        \
  DEVSHADOW_MIN_MAX(unsigned Signed, Signed, unsigned Signed)                                 \
  DEVSHADOW_MIN_MAX(unsigned Signed, unsigned Signed, Signed)
#define DEVSHADOW_FLOATS(Result, Left, Right)                                                 \
  inline __host__ Result min(Left a, Right b) { return __builtin_fmin(a, b); }                \
  inline __host__ Result max(Left a, Right b) { return __builtin_fmax(a, b); }
DEVSHADOW_INTEGERS(int)
DEVSHADOW_INTEGERS(long)
DEVSHADOW_INTEGERS(long long)
DEVSHADOW_FLOATS(float, float, float)
DEVSHADOW_FLOATS(double, double, double)
DEVSHADOW_FLOATS(double, float, double)
DEVSHADOW_FLOATS(double, double, float)
#define DEVSHADOW_NAMED(prefix, Type)                                                         \
  inline __host__ Type prefix##min(Type a, Type b) { return min(a, b); }                      \
  inline __host__ Type prefix##max(Type a, Type b) { return max(a, b); }
DEVSHADOW_NAMED(u, unsigned)
DEVSHADOW_NAMED(ll, long long)
DEVSHADOW_NAMED(ull, unsigned long long)
#undef DEVSHADOW_NAMED
#undef DEVSHADOW_FLOATS
#undef DEVSHADOW_INTEGERS
#undef DEVSHADOW_MIN_MAX

/* Loads and stores with a cache hint. These are templates, so any that clang has are preferred. */
namespace __devshadow_nvcc {
template <int Size> struct Bits;
template <> struct Bits<1> { unsigned short word; };
template <> struct Bits<2> { unsigned short word; };
template <> struct Bits<4> { unsigned word; };
template <> struct Bits<8> { unsigned long long word; };
template <> struct Bits<16> { unsigned long long word, high; };
} // namespace __devshadow_nvcc

#define DEVSHADOW_ACCESS(name, hint)                                                                                   \
  namespace __devshadow_nvcc {                                                                                         \
  inline __device__ void name(const void *p, Bits<1> &b) { DEVSHADOW_ONE(hint ".u8", "h"); }                           \
  inline __device__ void name(const void *p, Bits<2> &b) { DEVSHADOW_ONE(hint ".u16", "h"); }                          \
  inline __device__ void name(const void *p, Bits<4> &b) { DEVSHADOW_ONE(hint ".u32", "r"); }                          \
  inline __device__ void name(const void *p, Bits<8> &b) { DEVSHADOW_ONE(hint ".u64", "l"); }                          \
  inline __device__ void name(const void *p, Bits<16> &b) { DEVSHADOW_TWO(hint ".v2.u64"); }                           \
  }

#define DEVSHADOW_ONE(kind, in) asm volatile("st.global." kind " [%0], %1;" ::"l"(p), in(b.word) : "memory")
#define DEVSHADOW_TWO(kind) asm volatile("st.global." kind " [%0], {%1, %2};" ::"l"(p), "l"(b.word), "l"(b.high) : "memory")
#define DEVSHADOW_STORE(name, hint)                                                                    \
  DEVSHADOW_ACCESS(name, hint)                                                                         \
  template <class T> inline __device__ void name(T *address, typename std::remove_cv<T>::type value) { \
    __devshadow_nvcc::Bits<sizeof(T)> bits{};                                                          \
    __builtin_memcpy(&bits, &value, sizeof value);                                                     \
    __devshadow_nvcc::name(address, bits);                                                             \
  }
DEVSHADOW_STORE(__stwb, "wb")
DEVSHADOW_STORE(__stcg, "cg")
DEVSHADOW_STORE(__stcs, "cs")
DEVSHADOW_STORE(__stwt, "wt")
#undef DEVSHADOW_STORE
#undef DEVSHADOW_ONE
#undef DEVSHADOW_TWO

#define DEVSHADOW_ONE(kind, out) asm volatile("ld.global." kind " %0, [%1];" : "=" out(b.word) : "l"(p) : "memory")
#define DEVSHADOW_TWO(kind) asm volatile("ld.global." kind " {%0, %1}, [%2];" : "=l"(b.word), "=l"(b.high) : "l"(p) : "memory")
#define DEVSHADOW_LOAD(name, hint)                                \
  DEVSHADOW_ACCESS(name, hint)                                    \
  template <class T> inline __device__ T name(const T *address) { \
    __devshadow_nvcc::Bits<sizeof(T)> bits;                       \
    __devshadow_nvcc::name(address, bits);                        \
    T value;                                                      \
    __builtin_memcpy(&value, &bits, sizeof value);                \
    return value;                                                 \
  }
DEVSHADOW_LOAD(__ldca, "ca")
DEVSHADOW_LOAD(__ldcg, "cg")
DEVSHADOW_LOAD(__ldcs, "cs")
DEVSHADOW_LOAD(__ldlu, "lu")
DEVSHADOW_LOAD(__ldcv, "cv")
#undef DEVSHADOW_LOAD
#undef DEVSHADOW_ONE
#undef DEVSHADOW_TWO
#undef DEVSHADOW_ACCESS

#endif
