// `app CASE` is correct, and `app CASE bad` has one memory error.
#include "gpu.h"

#include <devshadow.h>
#include <initializer_list>
#include <string.h>

static int bad;

// The compiler cannot see through it.
__device__ volatile int zero;

template <class T = float> static T *allocate(size_t count) {
  void *start;
  EXPECT_OK(GPU(Malloc)(&start, count * sizeof(T)));
  return (T *)start;
}

static void *new_stream() {
  void *stream;
  EXPECT_OK(GPU(StreamCreateWithFlags)(&stream, 0));
  return stream;
}

__global__ void put(float *p, long index) { p[index] = 1; }

__global__ void fill(float *p, int last) {
  if (THREAD_INDEX <= last)
    p[THREAD_INDEX] = 1;
}

__global__ void count(int *p, int index) { ADD(p[index], 1); }

struct alignas(16) Quad {
  float lanes[4];
};

__global__ void copy_quad(Quad *to, const Quad *from) { *to = *from; }

__global__ void clear(char *p, size_t size) { __builtin_memset(p, 0, size); }

struct View {
  int stride;
  float *cells;
};

__device__ void set_cell(const View &view, int row) { view.cells[row * view.stride] = 1; }

__global__ void by_value(View view, int row) { set_cell(view, row); }

__global__ void loaded(float **rows, int row, int column) { rows[row][column] = 1; }

__global__ void by_number(size_t address, int index) { *(float *)(address + 4L * index) = 1; }

__global__ void rounded(float *p, int index) { *(float *)(((size_t)p + 4 * index + 3) & ~3UL) = 1; }

__device__ __attribute__((noinline)) void callee(float *p, int index) { p[index] = 1; }

__global__ void caller(float *p, int index) { callee(p, index); }

__global__ void swapped(float *one, float *other, int trips, int index) {
  for (int trip = 0; trip < trips; ++trip) {
    one[trip ? index : 0] = 1;
    float *old = one;
    one = other;
    other = old;
  }
}

__global__ void in_shared(float *out, int index) {
  __shared__ volatile float left[8], right[8];
  left[zero] = right[zero] = 1;
  *out = left[index];
}

__global__ void in_local(float *out, int index) {
  volatile float cells[8];
  cells[index] = 1;
  *out = cells[index];
}

__constant__ float weights[8];
__device__ float totals[8];

__global__ void in_constant(float *out, int index) { *out = weights[index]; }

__global__ void in_variable(int index) { totals[index] = 1; }

__global__ void in_either(float *p, bool takes_variable, int index) { (takes_variable ? totals : p)[index] = 1; }

__global__ void in_parameter(float *out, Quad quad, int index) { *out = quad.lanes[index]; }

__device__ float *remembered;

__global__ void replayed() { *remembered = 1; }

static void of_kernels(const char *name) {
  auto is = [&](const char *other) { return !strcmp(name, other); };
  float *first = allocate(128), *p = allocate(128), *last = allocate(128);
  if (is("past"))
    fill<<<3, BLOCK>>>(p, 127 + bad);
  if (is("before"))
    put<<<1, 1>>>(p, -bad);
  if (is("neighbour"))
    put<<<1, 1>>>(p, bad ? last - p : 0);
  if (is("interior"))
    put<<<1, 1>>>(p + 100, 27 + bad);
  if (is("end"))
    put<<<1, 1>>>(p + 128, bad - 1);
  if (is("far-base"))
    put<<<1, 1>>>(first + 5, p - first - 5 + 127 + bad);
  if (is("null"))
    put<<<1, 1>>>(bad ? nullptr : p, 100);
  if (is("misaligned"))
    copy_quad<<<1, 1>>>((Quad *)first, (Quad *)(p + 4 + bad));
  if (is("atomic"))
    count<<<1, 1>>>((int *)p, 127 + bad);
  if (is("memset"))
    clear<<<1, 1>>>((char *)p, 512 + bad);
  if (is("by-value"))
    by_value<<<1, 1>>>({16, p}, 7 + bad);
  if (is("loaded")) {
    EXPECT_OK(GPU(Memcpy)(first, &p, sizeof p, GPU(MemcpyHostToDevice)));
    loaded<<<1, 1>>>((float **)first, 0, 127 + bad * 1001);
  }
  if (is("number"))
    by_number<<<1, 1>>>((size_t)p, 127 + bad * 1001);
  if (is("rounded"))
    rounded<<<1, 1>>>(p, 127 + bad * 1001);
  if (is("call"))
    caller<<<1, 1>>>(p, 127 + bad);
  if (is("swapped"))
    swapped<<<1, 1>>>(p, allocate(4), 2, 3 + bad);
  if (is("shared"))
    in_shared<<<1, 1>>>(p, 7 + bad);
  if (is("local"))
    in_local<<<1, 1>>>(p, 7 + bad);
  if (is("constant"))
    in_constant<<<1, 1>>>(p, 7 + bad);
  if (is("variable"))
    in_variable<<<1, 1>>>(-bad);
  if (is("either"))
    in_either<<<1, 1>>>(p, bad, 8);
  if (is("parameter"))
    in_parameter<<<1, 1>>>(p, {}, 3 + bad);
}

static void of_lifetimes(const char *name) {
  auto is = [&](const char *other) { return !strcmp(name, other); };
  void *start;
  if (is("managed")) {
    EXPECT_OK(GPU(MallocManaged)(&start, 40, 1));
    put<<<1, 1>>>((float *)start, 9 + bad);
  }
  if (is("pinned")) {
    EXPECT_OK(GPU(MallocHost)(&start, 40));
    put<<<1, 1>>>((float *)start, 9 + bad);
  }
  if (is("pitched")) {
    size_t pitch;
    EXPECT_OK(GPU(MallocPitch)(&start, &pitch, 512, 2));
    put<<<1, 1>>>((float *)start, 255 + bad);
  }
  if (is("registered")) {
    alignas(4096) static float pages[3][1024];
    EXPECT_OK(GPU(HostRegister)(pages[0], 4096, 0) || GPU(HostRegister)(pages[1], 4096, 0));
    put<<<1, 1>>>(pages[0], 2047 + bad);
  }
  if (is("reused")) {
    float *stale = allocate(1);
    put<<<1, 1>>>(stale, 0);
    EXPECT_OK(GPU(Free)(stale));
    float *fresh = allocate(1);
    put<<<1, 1>>>(bad ? stale : fresh, 0);
  }
  if (is("stream")) {
    void *stream = new_stream();
    EXPECT_OK(GPU(MallocAsync)(&start, 4, stream));
    for (int launch = 0; launch < 100; ++launch)
      put<<<1, 1, 0, stream>>>((float *)start, 0);
    EXPECT_OK(GPU(FreeAsync)(start, stream));
    if (bad)
      put<<<1, 1, 0, stream>>>((float *)start, 0);
  }
  if (is("graph")) {
    void *stream = new_stream(), *graph, *instance;
    float *p = allocate(1);
    to_symbol(&remembered, p);
    EXPECT_OK(GPU(StreamBeginCapture)(stream, 0));
    replayed<<<1, 1, 0, stream>>>();
    EXPECT_OK(GPU(StreamEndCapture)(stream, &graph) || GPU(GraphInstantiateWithFlags)(&instance, graph, 0));
    EXPECT_OK(GPU(Free)(bad ? p : nullptr) || GPU(GraphLaunch)(instance, stream));
  }
  if (is("reset")) {
    put<<<1, 1>>>(allocate(1), 0);
    EXPECT_OK(GPU(Free)(allocate(1)) || GPU(DeviceReset)());
    put<<<1, 1>>>(allocate(100), 99 + bad);
  }
}

static void of_pools(const char *name) {
  auto is = [&](const char *other) { return !strcmp(name, other); };
  float *pool = allocate(1024);
  devshadow_pool_allocated(pool, 40, nullptr);
  devshadow_pool_allocated(pool + 10, 24, nullptr);
  if (is("pool"))
    put<<<1, 1>>>(pool, 9 + bad);
  if (is("pool-end"))
    put<<<1, 1>>>(pool + 10, bad ? 6 : -1);
  if (is("pool-reused")) {
    // Each launch must see the block that was there when it was queued.
    for (int trip = 0; trip < 300; ++trip) {
      int count = 1 + trip * 37 % 500;
      devshadow_pool_allocated(pool + 16, 4 * count, nullptr);
      put<<<1, 1>>>(pool + 16, count - 1);
      devshadow_pool_freed(pool + 16, nullptr);
    }
    put<<<1, 1>>>(pool + 16 * bad, 0);
  }
}

// What is held back must not keep a program from having all that is free.
static void exhaust(const char *name) {
  if (strcmp(name, "exhaust"))
    return;
  size_t before, after, total;
  put<<<1, 1>>>(allocate(1), 0);
  EXPECT_OK(GPU(MemGetInfo)(&before, &total));
  for (int trip = 0; trip < 10; ++trip)
    EXPECT_OK(GPU(Free)(allocate<char>(50 << 20)));
  EXPECT_OK(GPU(MemGetInfo)(&after, &total));
  EXPECT_EQ(after + (16 << 20) > before, true);
  size_t count = (before - (64 << 20)) / 4;
  put<<<1, 1>>>(allocate(count), count - 1);
  EXPECT_OK(GPU(GetLastError)());
}

int main(int argc, char **argv) {
  bad = argc > 2;
  for (auto group : {of_kernels, of_lifetimes, of_pools, exhaust}) {
    group(argv[1]);
    if (GPU(DeviceSynchronize)())
      return 3;
  }
  return passed();
}
