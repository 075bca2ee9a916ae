//! A pthread mutex.
//!
//! The standard library's locks are bare futexes. ThreadSanitizer cannot see
//! those, and would report races in every program that links this library.

use std::cell::UnsafeCell;

use super::signals;

pub struct Lock<T> {
    raw: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only while the mutex is held.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            raw: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            value: UnsafeCell::new(value),
        }
    }

    /// Signals wait meanwhile, since a handler that calls `exit` would ask for the lock again.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        struct Held(*mut libc::pthread_mutex_t);
        impl Drop for Held {
            fn drop(&mut self) {
                // SAFETY: this thread locked it.
                unsafe { libc::pthread_mutex_unlock(self.0) };
            }
        }
        signals::blocked(|| {
            // SAFETY: the mutex is initialised, and the borrow keeps it in place.
            unsafe { libc::pthread_mutex_lock(self.raw.get()) };
            let _held = Held(self.raw.get());
            // SAFETY: the mutex is held.
            work(unsafe { &mut *self.value.get() })
        })
    }
}
