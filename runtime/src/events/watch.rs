//! What happens around each launch, for as long as someone cares for each.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use devshadow_formats::abi::Dim3;
use devshadow_formats::channel::kernel_id;
use devshadow_formats::trace::{self, Entry};

use super::launch::{self, Runtime};
use crate::channel::{Bracket, Channel};
use crate::gpu::{self, Context};
use crate::reach::route;
use crate::sinks::dump::each_launch;
use crate::state;
use crate::streams::pool;
use crate::sys::callback::{LaunchInfo, Phase};
use crate::sys::error::Result;
use crate::sys::gpu::{Calls, Driver, Kernel, Stream};
use crate::sys::process::Dso;

/// As the program asks for it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch {
    pub kernel: Kernel,
    pub grid: Dim3,
    pub block: Dim3,
    pub stream: Stream,
    /// If not, its shape and stream were given by an earlier call, and those here are zeros.
    pub is_described: bool,
}

/// A launch that the program's call is about to make.
pub struct Watched {
    context: Context,
    stream: Stream,
    launch: trace::Launch,
    name: Option<CString>,
    is_captured: bool,
    bracket: Option<(Arc<Channel>, Bracket)>,
}

/// Nothing if there is no context to launch in, so that the call will fail.
pub fn before(runtime: Runtime, launch: Launch) -> Option<Watched> {
    static LAUNCHES: AtomicU64 = AtomicU64::new(0);
    let Launch { kernel, grid, block, stream, is_described } = launch;
    // This comes first because it makes the context, if the runtime has not yet.
    let name = name_of(runtime, kernel, stream);
    let context = launch::locate(runtime, stream)?.context;
    let launch = trace::Launch {
        number: LAUNCHES.fetch_add(1, Ordering::Relaxed) + 1,
        kernel: name.as_ref().map(|name| name.as_bytes().into()),
        grid: [grid.0, grid.1, grid.2],
        block: [block.0, block.1, block.2],
        device: context.device,
        replay: kernel == Kernel::Graph,
    };
    let mut watched = Watched { context, stream, launch, name, is_captured: false, bracket: None };
    watched.is_captured = watched.on_gpu(|gpu| gpu.is_capturing(stream)).unwrap_or(false);
    watched.tell(Phase::Before, 0);
    // The tool may have begun to listen.
    launch::before(runtime, stream);
    let (wants_trace, is_watched, has_hidden, channel) =
        state::with(|state::State { notes, .. }| {
            let has_hidden = notes.has_hidden_launches[context.language as usize];
            (
                notes.wants_trace,
                notes.watched.contains(&Dso::own()),
                has_hidden,
                notes.streams.channel(context),
            )
        });
    if !is_watched && (wants_trace || channel.is_some()) {
        super::ending::watch(Dso::own());
    }
    if wants_trace && !watched.is_captured {
        pool::start().note(|| Entry::Launch(watched.launch.clone()));
    }
    match channel.filter(|_| !watched.is_captured) {
        Some(channel) if has_hidden || !is_described => channel.doubt_all(),
        Some(channel) => {
            let id = watched.name.as_ref().map_or(0, |name| kernel_id(name.as_bytes()));
            let begun = watched.on_gpu(|gpu| channel.begin(gpu, watched.launch.number, id, stream));
            watched.bracket =
                begun.inspect_err(|_| channel.doubt_all()).ok().flatten().map(|it| (channel, it));
        }
        None => {}
    }
    Some(watched)
}

fn name_of(runtime: Runtime, kernel: Kernel, stream: Stream) -> Option<CString> {
    match (runtime.hip, kernel) {
        (Some(hip), _) => hip.name_of(kernel, stream),
        (None, Kernel::Stub(stub)) => runtime.get_name.call(stub),
        (None, Kernel::Handle(handle)) => Driver::find()?.name_of(handle),
        (None, Kernel::Graph) => None,
    }
}

impl Watched {
    /// `status` is that of the program's call.
    pub fn after(mut self, status: i32) {
        if let Some((channel, bracket)) = self.bracket.take() {
            _ = self
                .on_gpu(|gpu| channel.end(gpu, bracket, self.stream))
                .inspect_err(|_| channel.doubt_all());
        }
        let to_read = state::with(|state| {
            state.notes.wants_each_launch.then(|| state.ledger.unread(self.context))
        });
        if let Some(units) = to_read.filter(|_| status == 0 && !self.is_captured) {
            each_launch::start(&self.launch, &units, self.context, self.stream);
        }
        self.tell(Phase::After, status);
    }

    fn tell(&self, phase: Phase, status: i32) {
        let trace::Launch { number, grid, block, device, replay, .. } = self.launch;
        let info = LaunchInfo {
            number,
            kernel: self.name.as_ref().map_or(ptr::null(), |name| name.as_ptr()),
            grid,
            block,
            stream: self.stream,
            device,
            is_captured: self.is_captured.into(),
            is_replay: replay.into(),
            status,
        };
        let callbacks = state::with(|state| state.notes.callbacks.clone());
        callbacks.into_iter().for_each(|callback| callback.tell_of_launch(phase, &info));
    }

    fn on_gpu<T: Send>(&self, work: impl FnOnce(&dyn Calls) -> T + Send) -> Result<T> {
        route::without_unit(self.context.language, |gpu| {
            gpu::within(gpu, self.context, self.stream, || Ok(work(gpu)))
        })
    }
}
