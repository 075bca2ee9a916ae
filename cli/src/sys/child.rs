//! Running a command so that whoever started us cannot tell that we stand in between.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{io, mem, ptr};

use crate::report::{Failure, Result};

/// Those that stop and continue a job reach the whole process group by themselves.
const NOT_PASSED_ON: [i32; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];

/// Waits for the command. It gets the signals that are sent to us, and is killed if we are.
pub fn supervise(command: &mut Command) -> io::Result<ExitStatus> {
    super::signals::pass_on_signals(command);
    // SAFETY: the sets are valid, and the child makes only calls that are allowed before `exec`.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut all);
        NOT_PASSED_ON.iter().for_each(|&signal| _ = libc::sigdelset(&raw mut all, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
        // While this is ignored, a child leaves no status.
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        let restore = move || {
            libc::signal(libc::SIGCHLD, on_child);
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
        };
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            restore();
            Ok(())
        });
        let status = command.spawn().and_then(|mut child| {
            loop {
                if let Some(status) = child.try_wait()? {
                    return Ok(status);
                }
                pass_on_next(&all, child.id() as i32);
            }
        });
        // One that came with the child's end must not keep us from reporting.
        while libc::sigtimedwait(&raw const all, ptr::null_mut(), &mem::zeroed()) > 0 {}
        libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, ptr::null_mut());
        status
    }
}

/// [`supervise`], with the usual message if it cannot be started.
pub fn run(command: &mut Command) -> Result<ExitStatus> {
    supervise(command).map_err(|error| Failure::cannot_run(command.get_program().as_ref(), &error))
}

fn pass_on_next(signals: &libc::sigset_t, child: i32) {
    // SAFETY: the structures are valid, and the child has not been waited for.
    unsafe {
        let mut info = mem::zeroed::<libc::siginfo_t>();
        let signal = libc::sigwaitinfo(signals, &raw mut info);
        // A terminal sends these to the whole group, so the child has its own.
        let is_terminals = info.si_code == libc::SI_KERNEL
            && [libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH].contains(&signal);
        if signal > 0 && signal != libc::SIGCHLD && !is_terminals && info.si_pid() != child {
            libc::kill(child, signal);
        }
    }
}

/// As a shell would report it.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Ends as a child did: with its status, or of its signal.
pub fn end_like(status: ExitStatus) -> Result {
    status.signal().into_iter().for_each(die_of);
    if status.success() { Ok(()) } else { Err(Failure::Status(shell_status(status))) }
}

/// The child has left the core dump.
fn die_of(signal: i32) {
    // SAFETY: each call is given valid arguments.
    unsafe {
        let mut only = mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, ptr::null_mut());
        libc::raise(signal);
    }
}
