//! Doing some last work when a signal is about to end the process, which then still dies of it.
//!
//! The work is not async-signal-safe, so it may block on a lock that the interrupted code holds. A
//! timer therefore ends the process after a limit.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;
use std::{mem, ptr};

use super::loader::Late;
use super::signals::{self, Interrupted};
use super::{contained, thread};

/// Raised by the thread that cannot go on.
const FAULTS: [c_int; 6] =
    [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];
const REQUESTS: [c_int; 3] = [libc::SIGTERM, libc::SIGHUP, libc::SIGINT];

/// The values of our timers' signals.
const TRY_AGAIN: usize = 0xd5_01;
const GIVE_UP: usize = 0xd5_02;

static WORK: Late<fn()> = Late::new(c"work");
static LIMIT_IN_MILLISECONDS: AtomicU64 = AtomicU64::new(0);
/// The signal that the process is to die of, or zero.
static CAUSE: AtomicI32 = AtomicI32::new(0);
/// The thread that does the work, or zero.
static WORKER: AtomicUsize = AtomicUsize::new(0);

/// Takes the signals that still have their default action. Python, for one, sets up Ctrl-C only if
/// no one has, so `with_interrupt` must wait until the program has had its turn.
pub fn catch(work: fn(), limit: Duration, with_interrupt: bool) {
    // SAFETY: it is an `fn()`.
    unsafe { WORK.set(work as usize) };
    LIMIT_IN_MILLISECONDS.store(limit.as_millis() as u64, Ordering::Relaxed);
    // The kernel drops a signal for a container's first process, unless that has a handler.
    let is_first_process = std::process::id() == 1;
    let wanted = all().filter(|it| !is_first_process || FAULTS.contains(it));
    for signal in wanted.filter(|&it| it != libc::SIGINT || with_interrupt) {
        if action_of(signal) == libc::SIG_DFL {
            set_action(signal, ours());
        }
    }
}

/// For a copy of the library that is about to be unloaded.
pub fn release() {
    all().filter(|&it| action_of(it) == ours()).for_each(|it| set_action(it, libc::SIG_DFL));
}

pub fn is_dying() -> bool {
    CAUSE.load(Ordering::Acquire) != 0
}

/// For a thread that is about to exit. A signal that came first must not be outrun.
pub fn die_if_signalled() {
    if is_dying() && WORKER.load(Ordering::Acquire) != thread::id() {
        work_and_die();
    }
}

/// A forked child has not had its parent's signal.
pub fn forget() {
    CAUSE.store(0, Ordering::Release);
    WORKER.store(0, Ordering::Release);
}

fn all() -> impl Iterator<Item = c_int> {
    FAULTS.into_iter().chain(REQUESTS)
}

fn ours() -> libc::sighandler_t {
    handle as *const () as libc::sighandler_t
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    if action_of(signal) != ours() {
        // The program has put its own handler in our place, and calls the one that it found.
        return;
    }
    // SAFETY: the kernel has filled it in.
    let timer =
        unsafe { info.as_ref().filter(|it| it.si_code == libc::SI_TIMER).map(|it| it.si_value()) };
    let timer = timer.map(|value| value.sival_ptr as usize);
    let is_first = CAUSE.compare_exchange(0, signal, Ordering::AcqRel, Ordering::Acquire).is_ok();
    if is_first {
        let limit = Duration::from_millis(LIMIT_IN_MILLISECONDS.load(Ordering::Relaxed));
        start_timer(signal, limit, GIVE_UP);
        // For when every thread has the signal blocked.
        start_timer(libc::SIGKILL, limit + Duration::from_secs(2), 0);
    }
    let is_worker = WORKER.load(Ordering::Acquire) == thread::id();
    match timer {
        Some(GIVE_UP) => die(),
        _ if FAULTS.contains(&signal) && is_worker => die(),
        _ if FAULTS.contains(&signal) => work_and_die(),
        // A request often comes twice: to the process, and to its group.
        _ if !is_first && timer != Some(TRY_AGAIN) => {}
        _ if signals::interrupted() == Interrupted::CLibrary => {
            start_timer(signal, Duration::from_micros(200), TRY_AGAIN)
        }
        _ => work_and_die(),
    }
}

fn work_and_die() -> ! {
    if WORKER.compare_exchange(0, thread::id(), Ordering::AcqRel, Ordering::Acquire).is_ok() {
        WORK.get().map(contained);
        die();
    }
    loop {
        // SAFETY: it has no precondition. The worker, or the timer, ends the process.
        unsafe { libc::pause() };
    }
}

fn die() -> ! {
    let signal = CAUSE.load(Ordering::Acquire);
    set_action(signal, libc::SIG_DFL);
    // SAFETY: the set is valid.
    unsafe {
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals::set_of(&[signal]), ptr::null_mut());
        libc::raise(signal);
        // The first process of a container cannot be ended by its own signal.
        loop {
            libc::syscall(libc::SYS_exit_group, 128 + signal);
        }
    }
}

fn action_of(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid action, and nothing is changed.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

fn set_action(signal: c_int, handler: libc::sighandler_t) {
    // SAFETY: the handler is ours, or the default.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler;
        // The timer's signal must get through while the handler runs.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER | libc::SA_RESTART;
        libc::sigaction(signal, &raw const action, ptr::null_mut());
    }
}

/// By system calls, since older C libraries allocate for this.
fn start_timer(signal: c_int, delay: Duration, value: usize) {
    // SAFETY: each call is given valid structures.
    unsafe {
        let (mut event, mut time): (libc::sigevent, libc::itimerspec) =
            (mem::zeroed(), mem::zeroed());
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, signal);
        event.sigev_value.sival_ptr = value as _;
        (time.it_value.tv_sec, time.it_value.tv_nsec) =
            (delay.as_secs() as _, delay.subsec_nanos().into());
        let mut timer: c_int = 0;
        if libc::syscall(
            libc::SYS_timer_create,
            libc::CLOCK_MONOTONIC,
            &raw mut event,
            &raw mut timer,
        ) == 0
        {
            libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const time, 0_usize);
        }
    }
}
