//! Keeping what a run has counted when a signal ends it, as `abort` and a failed `assert` do.

use std::time::Duration;

use devshadow_formats::dump::stream::Moment;

use super::last_read;
use crate::lifecycle::Scope;
use crate::state::{self, settings};
use crate::sys::fatal;

/// For each binary that has results in host memory, the function that saves them.
#[derive(Default)]
struct Savers(Vec<extern "C" fn()>);

/// For a binary whose results `save` writes out. It has just started, or is about to go.
pub fn set_saver(save: extern "C" fn(), is_loaded: bool) {
    state::with_own(|Savers(all)| {
        all.retain(|&other| other as usize != save as usize);
        all.extend(is_loaded.then_some(save));
    });
    if is_loaded {
        catch();
    }
}

/// Must come once there is something to keep.
pub(super) fn catch() {
    const SHORTEST: Duration = Duration::from_secs(10);
    const LONGEST: Duration = Duration::from_secs(60);
    fatal::catch(save, settings::timeout().clamp(SHORTEST, LONGEST), state::has_launched());
}

fn save() {
    let writers = state::with_own(|Savers(all)| all.clone());
    // The GPU may not answer, so what is known already is written first.
    writers.iter().for_each(|write| write());
    if state::has_launched() {
        _ = last_read::run(Moment::Exit, &Scope::All);
        writers.iter().for_each(|write| write());
    }
}
