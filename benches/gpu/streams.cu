// How fast 16-byte records leave a running kernel. Times are scaled to 2^28 records.
#include "timing.h"

#include <devshadow.h>
#include <fcntl.h>
#include <unistd.h>

using u64 = unsigned long long;
struct alignas(16) Record {
  u64 index, one;
};

constexpr u64 RECORDS = 1 << 28, BUFFER = (64 << 20) / sizeof(Record);
constexpr int BLOCK = 256;

static __device__ u64 thread_index() { return blockIdx.x * (u64)BLOCK + threadIdx.x; }
static u64 sum_of(u64 records) { return records * (records + 1) / 2; }

DEVSHADOW_STREAM Record records;
__global__ void append() { devshadow_append(records, Record{thread_index(), 1}); }
__global__ void nothing() {}

static struct alignas(128) { u64 sum; } readers[DEVSHADOW_MOST_READERS];

static void add_up(const devshadow_batch *batch, void *) {
  u64 sum = 0;
  for (const Record *it = (const Record *)batch->records, *end = it + batch->count; it < end; ++it)
    sum += it->index + it->one;
  readers[batch->reader].sum += sum;
}

static double to_callback() {
  double time = host_milliseconds([] {
    append<<<RECORDS / BLOCK, BLOCK>>>();
    check(devshadow_flush());
  });
  u64 sum = 0;
  for (auto &reader : readers)
    sum += reader.sum, reader.sum = 0;
  check(sum != sum_of(RECORDS));
  return time;
}

static double by_copy_engine(Record *pinned, Record *on_device) {
  return host_milliseconds([=] {
    for (u64 done = 0; done < RECORDS; done += BUFFER)
      cudaMemcpyAsync(pinned, on_device, BUFFER * sizeof(Record), cudaMemcpyDeviceToHost);
    check(cudaDeviceSynchronize());
  });
}

// What a tool would write for itself. The ring is large enough here that no thread has to wait.
__device__ u64 head;
__global__ void append_to_one_ring(volatile Record *ring) {
  volatile Record &own = ring[atomicAdd(&head, 1) % BUFFER];
  own.index = thread_index();
  __threadfence_system();
  own.one = 1;
}

static double by_one_ring(volatile Record *ring) {
  u64 sum = 0;
  for (u64 i = 0; i < BUFFER; ++i)
    ring[i].one = 0;
  double time = host_milliseconds([&] {
    append_to_one_ring<<<BUFFER / BLOCK, BLOCK>>>(ring);
    check(cudaGetLastError());
    for (u64 i = 0; i < BUFFER; sum += ring[i++].index + 1)
      while (!ring[i].one) {
      }
  });
  check(sum != sum_of(BUFFER));
  return time * (RECORDS / BUFFER);
}

// Both sides end with the bytes on the disk.
static void to_file(const char *trace, Record *source) {
  const u64 SHARE = 8, BYTES = RECORDS / SHARE * sizeof(Record), PIECE = 1 << 20;
  append<<<1, BLOCK>>>();
  check(devshadow_flush());
  int traced = open(trace, O_RDONLY), plain = open("plain-file", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  check(unlink("plain-file") || unlink(trace));
  auto ours = [&] {
    append<<<RECORDS / SHARE / BLOCK, BLOCK>>>();
    check(devshadow_flush() || fsync(traced));
  };
  auto peer = [&] {
    for (u64 done = 0; done < BYTES; done += PIECE)
      check(write(plain, (char *)source + done % (BUFFER * sizeof(Record)), PIECE) != PIECE);
    check(fsync(plain));
  };
  compare("file", "disk", 5, [&] { return SHARE * host_milliseconds(ours); }, [&] { return SHARE * host_milliseconds(peer); });
}

int main() {
  Record *pinned, *on_device;
  check(cudaHostAlloc(&pinned, BUFFER * sizeof(Record), cudaHostAllocMapped));
  check(cudaMalloc(&on_device, BUFFER * sizeof(Record)));
  if (const char *trace = getenv("DEVSHADOW_TRACE"))
    return to_file(trace, pinned), 0;
  time_on_gpu("unheard", [] {}, [] { append<<<RECORDS / BLOCK, BLOCK>>>(); });
  time_on_gpu("empty", [] {}, [] { nothing<<<RECORDS / BLOCK, BLOCK>>>(); });
  printf("one-ring %f\n", median({by_one_ring(pinned), by_one_ring(pinned), by_one_ring(pinned)}));
  check(devshadow_add_records(add_up, nullptr));
  compare("callback", "copy-engine", 5, to_callback, [=] { return by_copy_engine(pinned, on_device); });
}
