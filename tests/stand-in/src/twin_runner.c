/* Linked into each twin: runs a grid, one thread after another. */

#include <setjmp.h>

enum { RETURNED, EXITED, TRAPPED };

static unsigned block, thread;
static jmp_buf thread_end;

unsigned twin_block(void) { return block; }
unsigned twin_thread(void) { return thread; }
void twin_exit(void) { _longjmp(thread_end, EXITED); }
void twin_unsupported(void) { __builtin_trap(); }
void twin_trap(void) { _longjmp(thread_end, TRAPPED); }

/* Returns 0 if a thread trapped. */
int twin_run(void (*kernel)(void **), void **arguments, unsigned blocks, unsigned threads) {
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
