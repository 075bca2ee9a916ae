/* Linked into each twin: runs a grid, one thread after another. */

#include <sched.h>
#include <setjmp.h>
#include <time.h>

enum { RETURNED, EXITED, TRAPPED };

static unsigned block, thread, blocks, threads;
static unsigned long long launches;
static jmp_buf thread_end;

unsigned twin_block(void) { return block; }
unsigned twin_thread(void) { return thread; }
unsigned twin_blocks(void) { return blocks; }
unsigned twin_threads(void) { return threads; }
/* On an AMD GPU this is the address of a packet of 64 bytes. */
unsigned long long twin_launch(void) { return 64 * launches; }
void twin_exit(void) { _longjmp(thread_end, EXITED); }
void twin_unsupported(void) { __builtin_trap(); }
void twin_trap(void) { _longjmp(thread_end, TRAPPED); }

static long long nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ll + now.tv_nsec;
}

/* As long as an AMD GPU's longest sleep. Returns the time. */
long long twin_nap(void) {
  long long end = nanoseconds() + 3000;
  while (nanoseconds() < end)
    sched_yield();
  return end;
}

/* Returns 0 if a thread trapped. */
int twin_run(void (*kernel)(void **), void **arguments, unsigned grid_size, unsigned block_size) {
  blocks = grid_size, threads = block_size, ++launches;
  for (block = 0; block < blocks; ++block)
    for (thread = 0; thread < threads; ++thread)
      switch (_setjmp(thread_end)) {
      case RETURNED:
        kernel(arguments);
        break;
      case TRAPPED:
        return 0;
      }
  return 1;
}
