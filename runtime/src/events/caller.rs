//! Getting a context ready for its last read in a limited time, and reading it when that fails.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use devshadow_formats::manifest::Language;

use crate::gpu::{self, Context};
use crate::lifecycle::Owner;
use crate::reach::route;
use crate::state::{Shared, Unit, settings};
use crate::streams::pool;
use crate::sys::fatal;
use crate::sys::gpu::{Calls, Driver, Stream};
use crate::sys::thread::{self, Helper};

/// No call of ours takes this long unless it waits for a lock or a kernel.
const STALLED_AFTER: Duration = Duration::from_secs(1);

/// Makes a last read's GPU calls. Where they could hang the exit, a helper makes them.
pub struct Caller {
    deadline: Instant,
    /// A helper can be left behind, since no code is about to be unloaded.
    is_ending: bool,
    uses_helper: bool,
    has_stalled: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Busy {
    Kernel,
    Capture,
}

impl Caller {
    pub fn new(timeout: Duration, is_ending: bool, is_in_signal_handler: bool) -> Self {
        let uses_helper = is_ending && is_in_signal_handler;
        Self { deadline: Instant::now() + timeout, is_ending, uses_helper, has_stalled: false }
    }

    pub fn has_stalled(&self) -> bool {
        self.has_stalled
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Nothing if it stalls, or if an earlier call has: that one may hold the driver's locks.
    pub fn call<T: Send>(&mut self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        self.call_for(Duration::ZERO, work)
    }

    pub fn call_for<T: Send>(
        &mut self,
        limit: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        if !self.uses_helper {
            return Some(work());
        }
        let outcome =
            (!self.has_stalled).then(|| thread::on_helper_for(limit + STALLED_AFTER, work));
        self.has_stalled = !matches!(outcome, Some(Some(_)));
        outcome.flatten()
    }

    /// Waits until the context has nothing to do. Returns what it is still busy with.
    pub fn settle(&mut self, unit: &Arc<Unit>, context: Context) -> Option<Busy> {
        let driver =
            Driver::known().filter(|it| context.language == Language::Cuda && it.can_mark());
        let busy = match driver {
            Some(driver) => self.poll(driver, context),
            None => Shared.quietly(self.time_left(), |is_quiet| match is_quiet {
                true => self.block(unit.clone(), context),
                false => Some(Busy::Capture),
            }),
        };
        // CUDA makes a call wait for the kernel if the call has code to load.
        self.uses_helper |= busy.is_some() && self.is_ending;
        busy
    }

    fn poll(&mut self, driver: Driver, context: Context) -> Option<Busy> {
        let marked = Shared.quietly(self.time_left(), |is_quiet| {
            is_quiet.then(|| self.call(move || gpu::enter(&driver, context, || driver.mark())))
        });
        let marker = match marked {
            None => return Some(Busy::Capture),
            Some(Some(Ok(marker))) => marker,
            // The reads will fail too, and say why.
            Some(_) => return None,
        };
        let is_done = move || gpu::enter(&driver, context, || Ok(marker.is_done())).unwrap_or(true);
        let is_idle = self.wait_until(|caller| caller.call(is_done).unwrap_or(true));
        self.call(move || marker.destroy());
        (!is_idle).then_some(Busy::Kernel)
    }

    /// HIP and older drivers can only be waited for with a call that has no limit.
    fn block(&mut self, unit: Arc<Unit>, context: Context) -> Option<Busy> {
        let call = move |work: fn(&dyn Calls)| {
            _ = route::with(&unit, |route| {
                gpu::within(route.gpu(), context, Stream::DEFAULT, || {
                    work(route.gpu());
                    Ok(())
                })
            });
        };
        // A failure gets a second try: an unfinished value would pass for the last.
        let wait = |gpu: &dyn Calls| _ = gpu.wait_for_device().or_else(|_| gpu.wait_for_device());
        if !self.is_ending {
            call(wait);
            return None;
        }
        if self.uses_helper {
            // Finds out soon whether the interrupted call holds a lock.
            let call = call.clone();
            self.call(move || call(|gpu| _ = gpu::aside(gpu, |_| Ok(()))))?;
        }
        const SHORTEST: Duration = Duration::from_millis(100);
        self.deadline = self.deadline.max(Instant::now() + SHORTEST);
        let is_done = Arc::new(AtomicBool::new(false));
        let own = is_done.clone();
        let helper = Helper::start(move || {
            call(wait);
            own.store(true, Ordering::Release);
        });
        let is_idle = helper.is_some() && self.wait_until(|_| is_done.load(Ordering::Acquire));
        helper.map(|helper| helper.join((!is_idle).then_some(Duration::ZERO)));
        (!is_idle).then_some(Busy::Kernel)
    }

    /// Returns false at the deadline. A kernel that waits for a slow reader is not late, so unless the
    /// user has set the limit, that time does not count.
    fn wait_until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        let readers = pool::running().filter(|_| !settings::has_timeout() && !fatal::is_dying());
        let (mut has_ended, mut asked_at) = (false, Instant::now());
        gpu::poll(Duration::MAX, || {
            let passed = mem::replace(&mut asked_at, Instant::now()).elapsed();
            if readers.as_ref().is_some_and(|readers| readers.is_held_up()) {
                self.deadline += passed;
            }
            has_ended = is_done(self);
            has_ended || self.time_left().is_zero()
        });
        has_ended
    }
}
