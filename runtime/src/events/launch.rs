//! What happens before a launch.
//!
//! The first launch in a context is the earliest moment at which the driver may
//! be started, and the latest at which pinned variables can get their addresses.
//! An exit handler added then runs before the GPU runtime's own.

use std::sync::Arc;

use devshadow_formats::dump::stream::Moment;
use devshadow_formats::manifest::Language;

use super::{checkpoint, context, dormant, ending, fatal, last_read, stack, synchronize};
use crate::gpu::{self, Context, Place};
use crate::lifecycle::{Key, Owner, Scope};
use crate::reach::pinned;
use crate::reach::route::{self, Route};
use crate::state::{self, Shared, Unit};
use crate::streams::{connect, lost};
use crate::sys::error::{Result, warn};
use crate::sys::gpu::{Driver, GetDevice, GetName, Hip, RawContext, Stream};
use crate::sys::process::Dso;
use crate::sys::thread::{self, ThreadMode};
use crate::{findings, tool};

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
    checkpoint::note_launch(stream);
    prepare(runtime, stream);
    tool::all().for_each(|tool| tool.before_launch(stream));
}

/// Comes after [`before`], for the launch of a graph.
pub fn before_graph(runtime: Runtime, stream: Stream) {
    if synchronize::is_followed()
        && !state::is_forked_child()
        && let Some(place) = locate(runtime, stream)
    {
        tool::all().for_each(|tool| tool.before_graph(place.context, stream));
    }
}

/// Does for the stream's context what its first launch would.
pub fn prepare(runtime: Runtime, stream: Stream) {
    if !runtime.key(stream).is_some_and(|key| Shared.is_ready(key)) {
        let mode = thread::mode();
        let is_under_runtime = runtime.is_driver || mode.is_under_runtime;
        ThreadMode { is_under_runtime, ..mode }.run(|| prepare_context(runtime, stream));
    }
}

#[cold]
fn prepare_context(runtime: Runtime, stream: Stream) {
    if thread::mode().is_own_launch || state::is_forked_child() {
        return;
    }
    dormant::wake_for_dump();
    state::note_launch();
    // With no usable GPU the launch fails too, and the program hears of that itself.
    if let Some(place) = locate(runtime, stream) {
        note(place, runtime.key(stream));
    }
}

pub fn locate(runtime: Runtime, stream: Stream) -> Option<Place> {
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

pub(super) fn note(place: Place, key: Option<Key>) {
    let earlier = Shared.with(|ledger| ledger.place(place.context));
    if earlier.identity.zip(place.identity).is_some_and(|(earlier, now)| earlier != now) {
        // This finds the values gone, and says so.
        _ = last_read::run(Moment::Reset, &Scope::Context(place.context));
        context::has_ended(place.context);
    }
    Shared.launch(place, key, |units, is_first| {
        log::debug!(
            "preparing {} units for a launch on device {}",
            units.len(),
            place.context.device
        );
        for unit in units {
            // An error means that the unit was unloaded meanwhile, and needs nothing.
            _ = route::lease(unit, || prepare_unit(unit, place.context, is_first));
        }
        if units.iter().any(|unit| unit.manifest.stack.is_some()) {
            stack::raise(place.context);
        }
        if state::with(|state| units.iter().any(|unit| last_read::has_output(unit, &state.notes))) {
            fatal::catch();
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
        ending::watch(unit.dso());
    }
    if unit.mailbox().is_some() {
        // The thread that reads findings must end before this copy of the library is unloaded.
        ending::watch(Dso::own());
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
    for tool in tool::serving(unit) {
        if let Err(error) = tool.connect(unit, &route, context)
            && !error.stops_kernels()
        {
            let (name, source, device) = (tool.name(), &unit.manifest.source, context.device);
            warn(format_args!(
                "the `{name}` tool cannot follow {source} on device {device}: {error}"
            ));
        }
    }
    if let Err(error) = findings::connect(unit, &route, context)
        && !error.stops_kernels()
    {
        let (source, device) = (&unit.manifest.source, context.device);
        warn(format_args!(
            "findings in {source} on device {device} are reported late, and only if no kernel faults: {error}"
        ));
    }
    if (is_first && is_wanted && !unit.manifest.variables.is_empty()
        || tool::collecting(unit).next().is_some())
        && context.language == Language::Cuda
    {
        // Later, a kernel that never ends could keep the code from being loaded, and so from being read.
        gpu::within(route.gpu(), context, Stream::DEFAULT, || route.load())?;
    }
    Ok(())
}
