/* In a PyTorch extension, tells --sanitize=address the bounds of each tensor. Elsewhere it is empty.
 *
 * SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
 */
#if defined(TORCH_EXTENSION_NAME) && defined(__CUDA__) && !defined(__CUDA_ARCH__) && \
    __has_include(<c10/cuda/CUDACachingAllocator.h>)
/* An extension that keeps to PyTorch's stable ABI may not see its allocator. */
#if !defined(TORCH_TARGET_VERSION) && !defined(TORCH_STABLE_ONLY) && __has_include(<torch/version.h>)
#include <torch/version.h>
#if TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 203

#include <c10/cuda/CUDACachingAllocator.h>

#pragma GCC visibility push(default)
extern "C" {
void devshadow_pool_allocated(const void *, size_t, void *);
void devshadow_pool_freed(const void *, void *);
void __devshadow_pool_released(const void *, size_t);
void __devshadow_add_pool(bool (*)());
}
#pragma GCC visibility pop

/* Runs before a unit's first launch, since the allocator starts later than an extension is imported. */
__attribute__((no_sanitize("undefined"))) static bool __devshadow_follow_torch() try {
  auto *allocator = c10::cuda::CUDACachingAllocator::get();
  if (allocator->name() != "native" || !allocator->initialized())
    return false;
  allocator->attachAllocatorTraceTracker([](const auto &event) {
    const void *start = (const void *)event.addr_;
    if (event.action_ == event.ALLOC)
      devshadow_pool_allocated(start, event.size_, event.stream_);
    else if (event.action_ == event.FREE_COMPLETED)
      devshadow_pool_freed(start, event.stream_);
    else if (event.action_ == event.SEGMENT_FREE || event.action_ == event.SEGMENT_UNMAP)
      __devshadow_pool_released(start, event.size_);
  });
  for (const auto &segment : allocator->snapshot().segments) {
    /* A graph's own pool stays in use after its tensors are gone. */
    if (segment.device != c10::cuda::current_device() || segment.owner_private_pool_id.first ||
        segment.owner_private_pool_id.second)
      continue;
    const char *start = (const char *)segment.address;
    for (const auto &block : segment.blocks) {
      if (block.allocated)
        devshadow_pool_allocated(start, block.requested_size, segment.stream);
      start += block.size;
    }
  }
  return true;
} catch (...) {
  return true;
}

__attribute__((constructor)) static void __devshadow_offer_torch() { __devshadow_add_pool(__devshadow_follow_torch); }

#endif
#endif
#endif
