//! What must be read, and who may do what when. Nothing here calls a GPU.
//!
//! There is one lock, held only to change the [`Ledger`]: never across a GPU call, the dynamic
//! loader or a callback. Work that takes longer is entered in the ledger, and whoever it holds up
//! waits for a limited time:
//!
//! | Entry   | Meaning                                    | Holds up                    |
//! |---------|--------------------------------------------|-----------------------------|
//! | Lease   | A thread is using a unit                   | Unloading that unit         |
//! | Claim   | A thread is doing a context's last read    | Another last read of it     |
//! | Quiet   | A thread makes a call that breaks captures | The start of a capture      |
//! | Capture | The program is capturing a stream          | Such a call                 |
//!
//! A thread takes them in the order claim, lease, quiet.

mod ledger;
#[cfg(test)]
mod model;

use std::time::{Duration, Instant};

pub use self::ledger::{Capture, Claim, Key, Ledger, Scope, UnitId};
use crate::gpu::Place;

/// Shares a ledger between threads. The model checker has an owner of its own.
pub trait Owner {
    type Unit: Clone;

    /// Must publish [`Ledger::ready`] for `is_ready` before it lets go of the lock.
    fn with<T>(&self, change: impl FnOnce(&mut Ledger<Self::Unit>) -> T) -> T;
    /// Whether a launch needs nothing done. Takes no lock.
    fn is_ready(&self, key: Key) -> bool;
    fn thread(&self) -> usize;
    fn pause(&self);

    fn wait_for<T>(
        &self,
        limit: Duration,
        mut attempt: impl FnMut(&mut Ledger<Self::Unit>) -> Option<T>,
    ) -> Option<T> {
        let start = Instant::now();
        loop {
            match self.with(&mut attempt) {
                None if start.elapsed() < limit => self.pause(),
                outcome => return outcome,
            }
        }
    }

    /// Notes a launch that is not [ready](Self::is_ready). `prepare` gets the units that are new
    /// to the context, and whether all are. Threads that race here each prepare; none waits.
    fn launch(&self, place: Place, key: Option<Key>, prepare: impl FnOnce(&[Self::Unit], bool)) {
        let launch = self.with(|ledger| ledger.start_launch(place, self.thread()));
        prepare(&launch.units, launch.is_first);
        self.with(|ledger| ledger.finish_launch(place.context, key, &launch));
    }

    /// Runs `work` while the unit stays loaded. Nothing if it has gone, or is going.
    fn lease<T>(&self, unit: UnitId, work: impl FnOnce() -> T) -> Option<T> {
        self.with(|ledger| ledger.lend(unit)).then(|| {
            let _lease = Finally(|| self.with(|ledger| ledger.take_back(unit)));
            work()
        })
    }

    /// Gives no more leases. Returns whether those given have ended.
    fn retire(&self, unit: UnitId, limit: Duration) -> bool {
        self.wait_for(limit, |ledger| ledger.retire(unit).then_some(())).is_some()
    }

    /// Runs `read` on what is unread. Nothing if another last read of the context does not end.
    fn claim<T>(
        &self,
        place: Place,
        scope: &Scope,
        is_final: bool,
        limit: Duration,
        read: impl FnOnce(Claim<Self::Unit>) -> T,
    ) -> Option<T> {
        let (context, me) = (place.context, self.thread());
        // A signal handler would wait for the very thread that it runs on.
        let limit =
            if self.with(|it| it.reader(context)) == Some(me) { Duration::ZERO } else { limit };
        let claim = self.wait_for(limit, |ledger| ledger.claim(context, scope, is_final, me))?;
        let _claim = Finally(|| self.with(|ledger| ledger.end_claim(context)));
        Some(read(claim))
    }

    /// Runs `work` while no capture starts. It is told whether those in progress ended in time.
    fn quietly<T>(&self, limit: Duration, work: impl FnOnce(bool) -> T) -> T {
        let me = self.thread();
        let _quiet = Finally(|| self.with(Ledger::end_quiet));
        let limit = if self.with(|ledger| ledger.start_quiet(me)) { limit } else { Duration::ZERO };
        work(self.wait_for(limit, |ledger| (!ledger.has_captures()).then_some(())).is_some())
    }

    fn start_capture(&self, capture: Capture, limit: Duration) {
        let me = self.thread();
        if self.wait_for(limit, |ledger| ledger.start_capture(capture, me, false)).is_none() {
            self.with(|ledger| ledger.start_capture(capture, me, true));
        }
    }
}

/// Ends an entry, even after a panic.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}
