//! What happens before a launch, and the exit handlers that it sets up.
//!
//! The first launch in a context is the earliest moment at which the driver may
//! be started, and the latest at which pinned variables can get their addresses.
//! An exit handler added then runs before the GPU runtime's own.

use std::sync::Arc;

use devshadow_formats::dump::stream::Moment;
use devshadow_formats::manifest::Language;

use super::{checkpoint, context, last_read, unload};
use crate::findings;
use crate::gpu::{self, Context, Place};
use crate::lifecycle::{Key, Owner, Scope};
use crate::reach::pinned;
use crate::reach::route::{self, Route};
use crate::state::{self, Exit, Shared, Unit};
use crate::streams::{connect, lost};
use crate::sys::error::{Result, warn};
use crate::sys::gpu::{Calls, Driver, GetDevice, GetName, Hip, RawContext, Stream};
use crate::sys::process::{self, Dso, Ending};
use crate::sys::thread::{self, Errand};

/// The GPU runtime that a hook stands in front of.
#[derive(Clone, Copy)]
pub struct Runtime {
    pub language: Language,
    pub get_device: GetDevice,
    pub get_name: GetName,
    pub hip: Option<Hip>,
    /// The hook is in front of CUDA's driver, where the CUDA runtime's calls arrive too.
    pub is_driver: bool,
}

impl Runtime {
    pub fn device_of(self, stream: Stream) -> Option<i32> {
        let of_stream =
            self.hip.and_then(|hip| hip.device_of(stream).or_else(|| hip.get_device().call()));
        of_stream.or_else(|| self.get_device.call())
    }

    /// Nothing while the thread has no context.
    fn key(self, stream: Stream) -> Option<Key> {
        let (number, kind) = match (self.language, Driver::known()) {
            (Language::Cuda, Some(driver)) if stream.created().is_none() => {
                (driver.identity(RawContext::CURRENT).ok()?, 1)
            }
            (Language::Cuda, Some(driver)) => {
                (driver.identity(driver.context_of(stream)?).ok()?, 1)
            }
            (Language::Cuda, None) => (self.device_of(stream)? as u64, 2),
            (Language::Hip, _) => (self.device_of(stream)? as u64, 3),
        };
        Some(number << 2 | kind)
    }
}

pub fn before(runtime: Runtime, stream: Stream) {
    checkpoint::note_launch();
    if !runtime.key(stream).is_some_and(|key| Shared.is_ready(key)) {
        let errand = thread::errand();
        let is_under_runtime = runtime.is_driver || errand.is_under_runtime;
        Errand { is_under_runtime, ..errand }.run(|| prepare_context(runtime, stream));
    }
}

#[cold]
fn prepare_context(runtime: Runtime, stream: Stream) {
    if thread::errand().is_own_launch || state::is_forked_child() {
        return;
    }
    state::note_launch();
    // With no usable GPU the launch fails too, and the program hears of that itself.
    if let Some(place) = locate(runtime, stream) {
        note(place, runtime.key(stream));
    }
}

pub(super) fn locate(runtime: Runtime, stream: Stream) -> Option<Place> {
    let driver = || (runtime.language == Language::Cuda).then(Driver::find).flatten();
    let by_driver = || Place::of(driver()?, stream);
    by_driver().or_else(|| {
        let device = runtime.device_of(stream)?;
        if driver().is_some() {
            // The launch is about to make the context. Knowing it from the start tells an unseen reset.
            let is_host = |it: &&Arc<Unit>| it.language() == Language::Cuda && it.table().is_some();
            let unit = Shared.with(|ledger| ledger.units().find(is_host).cloned());
            _ = unit.map(|unit| route::with(&unit, |route| route.gpu().set_device(device)));
        }
        by_driver()
            .or(Some(Place { context: Context::primary(runtime.language, device), identity: None }))
    })
}

fn note(place: Place, key: Option<Key>) {
    let earlier = Shared.with(|ledger| ledger.place(place.context));
    if earlier.identity.zip(place.identity).is_some_and(|(earlier, now)| earlier != now) {
        // This finds the values gone, and says so.
        _ = last_read::run(Moment::Reset, &Scope::Context(place.context));
        context::has_ended(place.context);
    }
    Shared.launch(place, key, |units, is_first| {
        for unit in units {
            // An error means that the unit was unloaded meanwhile, and needs nothing.
            _ = route::lease(unit, || prepare_unit(unit, place.context, is_first));
        }
    });
}

fn prepare_unit(unit: &Unit, context: Context, is_first: bool) -> Result {
    let route = Route::to(unit).ok();
    let (is_watched, is_wanted) = state::with(|state| {
        (state.notes.watched.contains(&unit.dso()), last_read::is_wanted(unit, &state.notes))
    });
    if !is_watched {
        // A library with a static GPU runtime must start it now, so that our exit handler is the later one.
        _ = route.as_ref().map(|route| route.gpu().device_count());
        watch(unit.dso());
    }
    let Some(route) = route else { return Ok(()) };
    pinned::give_addresses(unit, &route, context);
    if let Err(error) = connect::unit(unit, &route, context)
        && !error.stops_kernels()
    {
        let (source, device) = (&unit.manifest.source, context.device);
        warn(format_args!("the records of {source} on device {device} are lost: {error}"));
        lost::some(unit, context, &error.message);
    }
    if let Err(error) = findings::connect(unit, &route, context)
        && !error.stops_kernels()
    {
        let (source, device) = (&unit.manifest.source, context.device);
        warn(format_args!(
            "a finding in {source} on device {device} will stop its kernel, and not be reported: {error}"
        ));
    }
    if (is_first && is_wanted || unit.has_counters()) && context.language == Language::Cuda {
        // Later, a kernel that never ends could keep the code from being loaded, and so from being read.
        gpu::within(route.gpu(), context, Stream::DEFAULT, || route.load())?;
    }
    Ok(())
}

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

fn end(dso: Dso, ending: Ending) {
    if state::is_forked_child() {
        return;
    }
    // A destructor that runs after this may launch again, and then gets a new handler.
    state::with(|state| state.notes.watched.remove(&dso));
    match ending {
        Ending::Exit => exit(),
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
    state::with(|state| {
        let first = Exit { thread: thread::id(), rounds: 0, has_timed_out: false };
        state.notes.exit.get_or_insert(first).rounds += 1;
    });
    _ = last_read::run(Moment::Exit, &Scope::All);
    // With nothing to read, nothing else would send a late launch the slow way.
    Shared.with(|ledger| ledger.prepare_again(0));
}

pub fn expect_hidden(is_hip: bool) {
    let language = if is_hip { Language::Hip } else { Language::Cuda };
    state::with(|state| state.notes.has_hidden_launches[language as usize] = true);
    process::before_exit_handlers(assume_hidden);
}

/// Where a project's own `--wrap` hides launches, takes every device in use to have had one.
pub fn assume_hidden() {
    if state::is_forked_child() {
        return;
    }
    for language in [Language::Cuda, Language::Hip] {
        let unit = state::with(|state| {
            let is_wanted = |it: &&Arc<Unit>| {
                it.language() == language && last_read::is_wanted(it, &state.notes)
            };
            let is_hidden = state.notes.has_hidden_launches[language as usize];
            is_hidden.then(|| state.ledger.units().find(is_wanted).cloned()).flatten()
        });
        for place in unit.map(|unit| devices_in_use(&unit)).unwrap_or_default() {
            state::note_launch();
            note(place, None);
        }
    }
}

fn devices_in_use(unit: &Unit) -> Vec<Place> {
    let language = unit.language();
    if language == Language::Hip {
        let count = route::with(unit, |route| route.gpu().device_count()).unwrap_or(0);
        let place = |device| Place { context: Context::primary(language, device), identity: None };
        return (0..count).map(place).collect();
    }
    let Some(driver) = Driver::find() else { return Vec::new() };
    let all =
        (0..driver.device_count().unwrap_or(0)).map(|device| Place::of_primary(driver, device));
    all.filter(|place| place.identity.is_some()).collect()
}

/// Reads a unit of a closing library whose launches may all have been hidden.
pub(super) fn before_unload(unit: &Unit) {
    let is_hidden = |state: &mut state::State| {
        state.notes.has_hidden_launches[unit.language() as usize]
            && !state.ledger.is_closed(unit.id)
    };
    if state::with(is_hidden) {
        assume_hidden();
        end(unit.dso(), Ending::Unload);
    }
}
