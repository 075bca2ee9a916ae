//! A pthread mutex, and a value that is made once without one.
//!
//! The standard library's locks are bare futexes. ThreadSanitizer cannot see
//! those, and would report races in every program that links this library.

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::signals::{self, Masked};

pub struct Lock<T> {
    raw: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
    /// The signal mask of the thread that holds the lock across a fork.
    forking: UnsafeCell<Option<Masked>>,
}

// SAFETY: the value is reached only while the mutex is held.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            raw: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            value: UnsafeCell::new(value),
            forking: UnsafeCell::new(None),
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

    /// Takes the lock for a fork, so that the child does not get it from a thread that it lacks.
    pub fn before_fork(&self) {
        let masked = Masked::all();
        // SAFETY: the mutex guards `forking` too.
        unsafe {
            libc::pthread_mutex_lock(self.raw.get());
            *self.forking.get() = Some(masked);
        }
    }

    /// Must follow [`Self::before_fork`], in the parent and in the child.
    pub fn after_fork(&self) {
        // SAFETY: this thread holds the mutex.
        unsafe {
            let _masked = (*self.forking.get()).take();
            libc::pthread_mutex_unlock(self.raw.get());
        }
    }
}

/// As `OnceLock`, but threads that race each make the value. So a forked child never waits for a
/// thread that it lacks.
pub struct Lazy<T>(AtomicPtr<T>);

impl<T: Send + Sync> Lazy<T> {
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if self.0.load(Ordering::Acquire).is_null() {
            let new = Box::into_raw(Box::new(make()));
            if self
                .0
                .compare_exchange(ptr::null_mut(), new, Ordering::AcqRel, Ordering::Acquire)
                .is_err()
            {
                // SAFETY: no other thread has seen the box.
                drop(unsafe { Box::from_raw(new) });
            }
        }
        // SAFETY: it is set by now, and stays so until `self` is dropped.
        unsafe { &*self.0.load(Ordering::Acquire) }
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(AtomicPtr::default())
    }
}

impl<T> Drop for Lazy<T> {
    fn drop(&mut self) {
        let value = *self.0.get_mut();
        // SAFETY: it is the box that `get_or_init` made.
        drop((!value.is_null()).then(|| unsafe { Box::from_raw(value) }));
    }
}
