/* Gives clang's CUDA mode the `__managed__` that nvcc has.
 *
 * `devshadow cc` and `devshadow flags` include this before every file, so it
 * declares nothing. Without the plugin it would make a dead shadow: never include
 * it by hand in a build that lacks that.
 *
 * SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
 */
#if defined(__clang__) && defined(__CUDA__) && !defined(__HIP__)
#pragma clang system_header
#undef __managed__
#define __managed__ __attribute__((device, section("devshadow.managed"), annotate("devshadow.managed")))
#endif
