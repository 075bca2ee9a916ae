/* devshadow: source markers, and the C API of the run-time library.
 *
 * The markers need only the plugin, except DEVSHADOW_PINNED. That and the
 * functions need the library: link with `devshadow cc` or `devshadow flags --link`,
 * or build a shared library for `devshadow run --tool`.
 *
 * SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
 */
#ifndef DEVSHADOW_H
#define DEVSHADOW_H

#include <stddef.h>
#include <stdint.h>

/* ---- Markers ---- */

/* Clang drops an annotation from a declaration, and keeps only one of two sections. */
#if defined(__clang__) && (defined(__CUDA__) || defined(__HIP__))
/* This backend crashes on an annotation before devshadow can refuse the target. */
#if defined(__SPIRV__) && defined(__HIP_DEVICE_COMPILE__)
#define DEVSHADOW_MARK_(word)
#else
#define DEVSHADOW_MARK_(word) __attribute__((section("devshadow." word), annotate("devshadow." word)))
#endif
/* Without `used`, clang drops a static that no code refers to. It means nothing on a declaration. */
#define DEVSHADOW_ON_DEVICE_                                                                    \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wignored-attributes\"") \
  __attribute__((device, used)) _Pragma("clang diagnostic pop")
#elif defined(__clang__)
#define DEVSHADOW_MARK_(word) __attribute__((section("devshadow." word)))
#define DEVSHADOW_ON_DEVICE_
#else
#define DEVSHADOW_MARK_(word)
#define DEVSHADOW_ON_DEVICE_
#endif

/* Expose this device variable, even if it is a static that the host never uses. */
#define DEVSHADOW_DEVICE DEVSHADOW_ON_DEVICE_ DEVSHADOW_MARK_("device")

/* The same for 64-bit counters that device code only adds to, as with devshadow_count.
 * The adds cost about what coverage costs, and the sums are exact once the kernels have ended. */
#define DEVSHADOW_COUNTER DEVSHADOW_ON_DEVICE_ DEVSHADOW_MARK_("counter")
#define devshadow_count(counter, amount) ((void)__atomic_fetch_add(&(counter), amount, __ATOMIC_RELAXED))

/* The GPU runtime allocates it; host and device code both use it directly. */
#define DEVSHADOW_MANAGED DEVSHADOW_ON_DEVICE_ DEVSHADOW_MARK_("managed")

/* It lives in host memory, and device code reaches it there. */
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define DEVSHADOW_PINNED DEVSHADOW_ON_DEVICE_ DEVSHADOW_MARK_("pinned")
#else
#define DEVSHADOW_PINNED DEVSHADOW_MARK_("pinned")
#endif

/* Each devshadow_append adds a record of its type, which has at most 256 bytes. */
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define DEVSHADOW_STREAM DEVSHADOW_ON_DEVICE_ DEVSHADOW_MARK_("stream")
#elif defined(__clang__) && (defined(__CUDA__) || defined(__HIP__))
#define DEVSHADOW_STREAM __attribute__((device))
#else
#define DEVSHADOW_STREAM
#endif

/* In device code: devshadow_append(events, Event{address, size}). Clang stores a vector
 * of bools as one integer, and no optimiser splits a volatile store of that. */
#if defined(__clang__) && defined(__cplusplus)
#define DEVSHADOW_BITS_(name, size) typedef bool name __attribute__((ext_vector_type(8 * (size)), aligned(1), may_alias))
#define DEVSHADOW_WHOLE_ volatile
#else
#define DEVSHADOW_BITS_(name, size) typedef struct __attribute__((may_alias)) { volatile char all[size]; } name
#define DEVSHADOW_WHOLE_
#endif
#define devshadow_append(stream, ...)                                                    \
  do {                                                                                   \
    DEVSHADOW_BITS_(devshadow_bits_, sizeof(stream));                                    \
    const __typeof__(stream) devshadow_record_ = __VA_ARGS__;                            \
    *(DEVSHADOW_WHOLE_ devshadow_bits_ *)&(stream) = *(const devshadow_bits_ *)&devshadow_record_; \
  } while (0)

/* Names the members of an exposed structure or a stream's record: DEVSHADOW_FIELDS("address, size"). */
#if defined(__clang__) && (defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)) && !defined(__SPIRV__)
#define DEVSHADOW_FIELDS(names) __attribute__((annotate("devshadow.fields=" names)))
#else
#define DEVSHADOW_FIELDS(names)
#endif

/* In device code: devshadow_report(x < 0, "negative-size", "row %u has size %d", row, x).
 * If the condition holds, this line is reported once, and the run fails. The check's name and
 * the message are literals. The message takes up to four values, as %d, %u, %x, %p and %g.
 * It needs the plugin and the library, and does nothing in host code. */
#if defined(__clang__) && defined(__cplusplus) && (defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__))
template <class... Values>
__attribute__((device)) void devshadow_report_at_(const char *, unsigned, bool, const char *, const char *, Values...);
#define devshadow_report(failed, check, ...) devshadow_report_at_(__FILE__, __LINE__, failed, "" check, "" __VA_ARGS__)
#else
#define devshadow_report(failed, check, ...) ((void)sizeof(!(failed)))
#endif

/* This host declaration stands for the device variable that a pass gives its name. */
#define DEVSHADOW_SHADOW DEVSHADOW_MARK_("device")

/* Never expose this device variable, or never take this host variable for a shadow. */
#define DEVSHADOW_IGNORE DEVSHADOW_MARK_("ignore")

/* ---- The run-time library ----
 *
 * Every function is thread-safe and leaves the caller's current device and last
 * GPU error as they were. A `stream` is a cudaStream_t or hipStream_t of `device`,
 * or NULL; the operation is ordered in it, and done when the function returns. A
 * stream that is being captured is refused. A pinned variable waits for no stream.
 * If the thread's current context is on `device`, that context's copy is meant. */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum devshadow_status {
  DEVSHADOW_OK = 0,
  DEVSHADOW_ERROR_ARGUMENT = 1,  /* a null pointer, a range outside the variable, or a captured stream */
  DEVSHADOW_ERROR_NOT_FOUND = 2, /* no such variable, or its library was unloaded */
  DEVSHADOW_ERROR_GPU = 3,       /* the GPU runtime failed */
  DEVSHADOW_ERROR_INTERNAL = 4   /* out of memory, or a bug in devshadow */
} devshadow_status;

/* Describes this thread's last failure. Good until its next one. */
const char *devshadow_error_message(void);

typedef enum devshadow_kind {
  DEVSHADOW_KIND_DEVICE = 0,
  DEVSHADOW_KIND_MANAGED = 1,
  DEVSHADOW_KIND_PINNED = 2
} devshadow_kind;

/* Names one copy of a variable. Using it after its library is unloaded is an error, not a crash. */
typedef uint64_t devshadow_handle;

/* The strings are good until the variable's library is unloaded. */
typedef struct devshadow_variable {
  devshadow_handle handle;
  const char *name;   /* as its pass or its source gave it, mangled if that was */
  const char *symbol; /* in the device image */
  const char *unit;   /* the source file */
  size_t size;
  devshadow_kind kind;
} devshadow_variable;

/* Stands for the calling thread's current device. */
#define DEVSHADOW_CURRENT_DEVICE (-1)

/* Sets *count to the number of variables in all loaded units, and describes the
 * first `capacity` of them. Neither this nor devshadow_find starts the driver. */
devshadow_status devshadow_list(devshadow_variable *out, size_t capacity, size_t *count);

/* The same for every copy with this name, mangled or demangled. Finding none is an error. */
devshadow_status devshadow_find(const char *name, devshadow_variable *out, size_t capacity, size_t *count);

typedef enum devshadow_scalar {
  DEVSHADOW_U8 = 0,
  DEVSHADOW_U16 = 1,
  DEVSHADOW_U32 = 2,
  DEVSHADOW_U64 = 3,
  DEVSHADOW_F32 = 4,
  DEVSHADOW_F64 = 5,
  DEVSHADOW_POINTER = 6,
  DEVSHADOW_I8 = 7,
  DEVSHADOW_I16 = 8,
  DEVSHADOW_I32 = 9,
  DEVSHADOW_I64 = 10
} devshadow_scalar;

typedef struct devshadow_field {
  size_t offset;
  devshadow_scalar type;
} devshadow_field;

/* A variable is one element or an array of them. This gives the element's size and
 * number of fields, and describes the first `capacity` fields. */
devshadow_status devshadow_fields(devshadow_handle variable, size_t *element_size, devshadow_field *out, size_t capacity, size_t *count);

/* Where a pinned variable is in host memory, until its library is unloaded. */
devshadow_status devshadow_pinned_address(devshadow_handle variable, void **out);

/* Each covers `size` bytes of the variable, from `offset` on. */
devshadow_status devshadow_read(devshadow_handle variable, size_t offset, size_t size, void *out, int device, void *stream);
devshadow_status devshadow_write(devshadow_handle variable, size_t offset, size_t size, const void *in, int device, void *stream);
devshadow_status devshadow_zero(devshadow_handle variable, size_t offset, size_t size, int device, void *stream);

/* A snapshot reads many variables with one kernel and one copy. Make one, and take
 * it as often as you like, from one thread at a time. It survives device resets. */
typedef struct devshadow_snapshot devshadow_snapshot;

/* If `variables` is NULL, it covers those of devshadow_list, in that order. */
devshadow_status devshadow_snapshot_create(const devshadow_handle *variables, size_t count, int device, devshadow_snapshot **out);
devshadow_status devshadow_snapshot_take(devshadow_snapshot *snapshot, void *stream);
size_t devshadow_snapshot_count(const devshadow_snapshot *snapshot);

/* Variable `index` as the last take left it, aligned to 8 bytes; NULL past the
 * end. The address is the same for as long as the snapshot lives. */
const void *devshadow_snapshot_value(const devshadow_snapshot *snapshot, size_t index);
void devshadow_snapshot_destroy(devshadow_snapshot *snapshot);

typedef enum devshadow_point {
  DEVSHADOW_AT_EXIT = 0,
  DEVSHADOW_BEFORE_RESET = 1,
  DEVSHADOW_BEFORE_UNLOAD = 2,
  DEVSHADOW_AT_FLUSH = 3
} devshadow_point;

typedef void (*devshadow_last_read)(devshadow_point point, int device, void *user);

/* Calls `callback` when variables are about to go but can still be read, once for
 * each context that has had a launch. That context is current, and idle unless
 * DEVSHADOW_TIMEOUT has passed. Variables keep their values after a flush and after
 * HIP's reset, so a tool that adds them up should zero what it has read. A library
 * that adds a callback must remove it before it is unloaded. */
devshadow_status devshadow_add_last_read(devshadow_last_read callback, void *user);
devshadow_status devshadow_remove_last_read(devshadow_last_read callback, void *user);

/* Does a last read now: callbacks, the dump and coverage. A later one replaces it. */
devshadow_status devshadow_flush(void);

typedef void (*devshadow_checkpoint)(int device, void *user);

/* Calls `callback` at each checkpoint: when the program has waited for the GPU, and no kernel is
 * running in a context that has had a launch. That context is current. What a tool reads then
 * survives a later fault. Checkpoints are spaced to take the share of the run that
 * DEVSHADOW_CHECKPOINTS allows. */
devshadow_status devshadow_add_checkpoint(devshadow_checkpoint callback, void *user);
devshadow_status devshadow_remove_checkpoint(devshadow_checkpoint callback, void *user);

typedef void (*devshadow_unit_loaded)(const devshadow_variable *variables, size_t count, void *user);

/* Calls `callback` once for each unit with variables: at once for those that are
 * loaded already, and for each later one as it loads. */
devshadow_status devshadow_add_unit_loaded(devshadow_unit_loaded callback, void *user);
devshadow_status devshadow_remove_unit_loaded(devshadow_unit_loaded callback, void *user);

typedef enum devshadow_phase { DEVSHADOW_BEFORE_LAUNCH = 0, DEVSHADOW_AFTER_LAUNCH = 1 } devshadow_phase;

typedef struct devshadow_launch {
  uint64_t number;    /* from 1, in the order of the calls */
  const char *kernel; /* mangled; NULL for a graph, and where the GPU runtime cannot tell */
  unsigned grid[3], block[3];
  void *stream;
  int device;
  int is_captured; /* it is only being added to a graph, and its stream takes no other call */
  int is_replay;   /* it launches a whole graph */
  int status;      /* after the launch, what the program's call returns */
} devshadow_launch;

typedef void (*devshadow_on_launch)(devshadow_phase phase, const devshadow_launch *launch, void *user);

/* Calls `callback` on the launching thread, before and after each launch. After it
 * the kernel may not have run yet, but a read in the launch's stream follows it. */
devshadow_status devshadow_add_launch(devshadow_on_launch callback, void *user);
devshadow_status devshadow_remove_launch(devshadow_on_launch callback, void *user);

/* For a memory pool under --sanitize=address: it has given out this block, or has it back,
 * in the order of `stream`. A pointer to the block then reaches nothing else. The block
 * starts at a multiple of 8 bytes. Without that check both functions do nothing. */
void devshadow_pool_allocated(const void *block, size_t size, void *stream);
void devshadow_pool_freed(const void *block, void *stream);

#define DEVSHADOW_MOST_READERS 8

/* Records of one stream and one launch. All of it is good until the callback returns. */
typedef struct devshadow_batch {
  const char *stream;  /* its name, mangled if that was */
  const char *unit;    /* the source file */
  const void *records; /* where the kernel wrote them, aligned to 16 bytes */
  size_t count, record_size;
  uint64_t launch; /* its number; 0 if that cannot be known */
  uint64_t lost;   /* how many found no room. A last read tells this, in a batch with no records */
  int device;
  int reader; /* below DEVSHADOW_MOST_READERS; no two calls with one reader overlap */
} devshadow_batch;

typedef void (*devshadow_on_records)(const devshadow_batch *batch, void *user);

/* Calls `callback` from the library's own threads, with the records of later launches.
 * All records of one GPU thread go to one reader, in order. A kernel may be waiting
 * for the callback, so that must make no GPU call. All records have been delivered
 * when devshadow_flush returns, and when a last read calls back. Once it has been
 * removed, the callback is no longer running. */
devshadow_status devshadow_add_records(devshadow_on_records callback, void *user);
devshadow_status devshadow_remove_records(devshadow_on_records callback, void *user);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
