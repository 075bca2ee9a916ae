//! A pthread read-write lock.
//!
//! The standard library's locks are bare futexes. ThreadSanitizer cannot see
//! those, and would report races in every program that links this library.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};

/// A thread that holds it for reading may take it for reading again.
pub struct Lock<T> {
    raw: UnsafeCell<libc::pthread_rwlock_t>,
    value: UnsafeCell<T>,
}

pub struct Guard<'a, T, const WRITES: bool>(&'a Lock<T>);

// SAFETY: the value is reached only through a guard, as with `RwLock`.
unsafe impl<T: Send + Sync> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            raw: UnsafeCell::new(libc::PTHREAD_RWLOCK_INITIALIZER),
            value: UnsafeCell::new(value),
        }
    }

    pub fn read(&self) -> Guard<'_, T, false> {
        // SAFETY: the lock is initialised, and the borrow keeps it in place while it is held.
        assert_eq!(unsafe { libc::pthread_rwlock_rdlock(self.raw.get()) }, 0);
        Guard(self)
    }

    pub fn write(&self) -> Guard<'_, T, true> {
        // SAFETY: as above.
        assert_eq!(unsafe { libc::pthread_rwlock_wrlock(self.raw.get()) }, 0);
        Guard(self)
    }
}

impl<T, const WRITES: bool> Deref for Guard<'_, T, WRITES> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: no other thread writes while the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T, true> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T, const WRITES: bool> Drop for Guard<'_, T, WRITES> {
    fn drop(&mut self) {
        // SAFETY: this thread holds the lock.
        unsafe { libc::pthread_rwlock_unlock(self.0.raw.get()) };
    }
}
