//! The handlers that run at exit, and when a library is closed.

use devshadow_formats::dump::stream::Moment;

use super::{last_read, unload};
use crate::lifecycle::{Owner, Scope};
use crate::state::{self, Exit, Shared};
use crate::sys::error::warn;
use crate::sys::process::{Dso, Ending};
use crate::sys::{fatal, thread};

pub(super) fn watch(dso: Dso) {
    /// A thread that never stops launching would otherwise keep the process from ending.
    const MOST_ROUNDS: u32 = 4;
    let me = thread::id();
    let (is_new, has_had_enough) = state::with(|state| {
        let has_had_enough = |exit: Exit| exit.thread != me && exit.rounds >= MOST_ROUNDS;
        (state.notes.watched.insert(dso), state.notes.exit.is_some_and(has_had_enough))
    });
    match (is_new, has_had_enough) {
        (true, false) => dso.at_ending(end),
        (true, true) => warn(
            "a thread goes on launching while the program exits; what it does from here on is not read",
        ),
        (false, _) => {}
    }
}

pub(super) fn end(dso: Dso, ending: Ending) {
    if state::is_forked_child() {
        return;
    }
    // A destructor that runs after this may launch again, and then gets a new handler.
    state::with(|state| state.notes.watched.remove(&dso));
    match ending {
        Ending::Exit(_) => exit(),
        Ending::Unload => {
            let ids: Vec<_> =
                state::units().iter().filter(|it| it.dso() == dso).map(|it| it.id).collect();
            Shared.with(|ledger| ledger.close(&ids, thread::id()));
            _ = last_read::run(Moment::Unload, &Scope::Units(ids));
            if dso == Dso::own() {
                unload::stop_listening();
            }
        }
    }
}

fn exit() {
    fatal::die_if_signalled();
    state::with(|state| {
        let first = Exit { thread: thread::id(), rounds: 0, has_timed_out: false };
        state.notes.exit.get_or_insert(first).rounds += 1;
    });
    _ = last_read::run(Moment::Exit, &Scope::All);
    // With nothing to read, nothing else would send a late launch the slow way.
    Shared.with(|ledger| ledger.prepare_again(0));
}
