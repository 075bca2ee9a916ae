//! Handing on the signal settings that this command was started with.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

static ON_BROKEN_PIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// Rust ignores `SIGPIPE` before `main`, and gives every program that it starts the default.
#[used]
#[unsafe(link_section = ".init_array")]
static REMEMBER: extern "C" fn() = {
    extern "C" fn remember() {
        // SAFETY: no handler is installed, and no other thread runs yet.
        let first = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        ON_BROKEN_PIPE.store(first, Ordering::Relaxed);
    }
    remember
};

pub fn pass_on_signals(command: &mut Command) {
    // SAFETY: `signal` may be called just before `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGPIPE, ON_BROKEN_PIPE.load(Ordering::Relaxed));
            Ok(())
        })
    };
}
