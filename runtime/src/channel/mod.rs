//! A context's channel: the rings that its kernels append to. [`devshadow_formats::channel`] has the scheme.

mod ring;
mod tracks;

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use devshadow_formats::channel::{
    DESCRIPTORS_AT, Header, LARGEST_RING, LAST_TAG, LEAST_COST, RUNNING_SLOTS, SLACK, State,
};

pub use self::ring::Ring;
use self::tracks::Tracks;
use crate::gpu::{self, Mapped};
use crate::sys::Address;
use crate::sys::error::Result;
use crate::sys::gpu::{Calls, Stream};
use crate::sys::lock::Lock;

pub const MOST_READERS: usize = 8;

// Host memory has a line for each reader's beat, a word for each track, and then the rings.
const LINE: usize = 128;
const DONE_AT: usize = MOST_READERS * LINE;
const RINGS_AT: usize = DONE_AT + 4 * tracks::MOST;

#[derive(Clone, Copy)]
pub struct Shape {
    /// In bytes, for all rings together.
    pub buffer: u64,
    /// How long a warp waits on a reader that does nothing. Zero has it drop at once.
    pub patience: Duration,
    pub readers: usize,
}

pub struct Channel {
    host: Mapped,
    /// Its [`Header`].
    on_device: Address,
    rings: usize,
    ring_size: u64,
    pub shape: Shape,
    tracks: Lock<Tracks>,
    latest_launch: AtomicU64,
    /// The launches before this one have ended.
    busy_since: AtomicU64,
    /// Between these two launches, a record's tag may be that of another launch.
    doubt_from: AtomicU64,
    doubt_until: AtomicU64,
    has_faulted: AtomicBool,
}

/// A launch whose records are being told from others'.
pub struct Bracket {
    track: usize,
    tag: u32,
}

impl Channel {
    /// In the current context.
    pub fn open(gpu: &dyn Calls, shape: Shape) -> Result<Self> {
        /// Enough that few warps share one, while each is still large.
        const WANTED_RINGS: u64 = 48;
        const SMALLEST_RING: u64 = 2 * SLACK;
        let ring_size =
            1 << (shape.buffer / WANTED_RINGS).clamp(SMALLEST_RING, LARGEST_RING).ilog2();
        let rings = (shape.buffer as usize - RINGS_AT) / stride(ring_size);
        let channel = Self {
            on_device: gpu.allocate(size_of::<Header>() + rings * size_of::<State>())?,
            host: Mapped::new(gpu, RINGS_AT + rings * stride(ring_size))?,
            rings,
            ring_size,
            shape,
            tracks: Lock::new(Tracks::default()),
            latest_launch: 0.into(),
            busy_since: 0.into(),
            doubt_from: u64::MAX.into(),
            doubt_until: 0.into(),
            has_faulted: false.into(),
        };
        gpu::aside(gpu, |stream| {
            gpu::write(gpu, channel.on_device, &channel.first_state(), stream)
        })
        .inspect_err(|_| channel.host.unpin(gpu))?;
        Ok(channel)
    }

    fn first_state(&self) -> Vec<u8> {
        let mut bytes = vec![0; size_of::<Header>() + self.rings * size_of::<State>()];
        let mut set =
            |at: usize, value: u64| bytes[at..][..8].copy_from_slice(&value.to_le_bytes());
        set(offset_of!(Header, rings), self.rings as u64 | self.ring_size << 32);
        set(offset_of!(Header, patience), self.shape.patience.as_nanos() as u64);
        for ring in 0..self.rings {
            let (state, host) =
                (size_of::<Header>() + ring * size_of::<State>(), self.host.on_device);
            set(state + offset_of!(State, host), (host + self.ring_at(ring)) as u64);
            set(
                state + offset_of!(State, host_beat),
                (host + ring % self.shape.readers * LINE) as u64,
            );
        }
        bytes
    }

    pub fn host(&self) -> &Mapped {
        &self.host
    }

    pub fn address(&self) -> Address {
        self.on_device
    }

    fn ring_at(&self, ring: usize) -> usize {
        RINGS_AT + ring * stride(self.ring_size)
    }

    /// Those that `reader` empties, as they are before any append.
    pub fn rings_of(&self, reader: usize) -> Vec<Ring> {
        (reader..self.rings)
            .step_by(self.shape.readers)
            .map(|it| Ring::at(self.ring_at(it)))
            .collect()
    }

    /// Tells the warps that wait for `reader` that it is not stuck.
    pub fn beat(&self, reader: usize) {
        let beat = self.host.pages.word(reader * LINE);
        _ = beat.fetch_update(Ordering::Release, Ordering::Relaxed, |it| it.checked_add(1));
    }

    /// Has the warps stop waiting for `reader`. They take the last beat for one that is known to be stuck.
    pub fn abandon(&self, reader: usize) {
        self.host.pages.word(reader * LINE).store(u64::MAX, Ordering::Release);
    }

    /// No warp will finish its append, so the readers go past those that have not.
    pub fn note_fault(&self) {
        self.has_faulted.store(true, Ordering::Release);
    }

    /// Puts the launch's tag where kernels see it while `stream` runs the launch.
    /// `kernel` is its `kernel_id`, or zero.
    pub fn begin(
        &self,
        gpu: &dyn Calls,
        number: u64,
        kernel: u32,
        stream: Stream,
    ) -> Option<Bracket> {
        let tag = ((number - 1) % LAST_TAG + 1) as u32;
        self.latest_launch.fetch_max(number, Ordering::Release);
        let done = |track| self.host.pages.half_word(DONE_AT + 4 * track).load(Ordering::Acquire);
        let found = gpu.stream_identity(stream).ok().and_then(|stream| {
            self.tracks.with(|tracks| {
                if tracks.are_idle(done) {
                    self.busy_since.store(number, Ordering::Release);
                }
                // Threads need not come here in the order of their numbers.
                self.busy_since.fetch_min(number, Ordering::Release);
                let (track, is_in_doubt) = tracks.begin(stream, tag, done)?;
                if is_in_doubt {
                    self.doubt(self.latest_launch.load(Ordering::Acquire));
                }
                Some((track, tracks.change_kernel(track, kernel)))
            })
        });
        let is_marked = found.is_some_and(|(track, is_new_kernel)| {
            let slot = self.on_device + offset_of!(Header, kernels) + 4 * track;
            (!is_new_kernel
                || track >= RUNNING_SLOTS
                || gpu.start_write(slot, kernel, stream).is_ok())
                && self.mark(gpu, track, tag, stream).is_ok()
        });
        if !is_marked {
            self.doubt_all();
        }
        found.map(|(track, _)| Bracket { track, tag })
    }

    pub fn end(&self, gpu: &dyn Calls, Bracket { track, tag }: Bracket, stream: Stream) {
        let done = self.host.on_device + DONE_AT + 4 * track;
        if self
            .mark(gpu, track, 0, stream)
            .and_then(|()| gpu.start_write(done, tag, stream))
            .is_err()
        {
            self.doubt_all();
        }
        self.tracks.with(|tracks| tracks.end(track));
    }

    fn mark(&self, gpu: &dyn Calls, track: usize, tag: u32, stream: Stream) -> Result {
        let slot = self.on_device + offset_of!(Header, running) + 4 * track;
        if track < RUNNING_SLOTS { gpu.start_write(slot, tag, stream) } else { Ok(()) }
    }

    /// After a launch whose end we cannot see, its records could pass for those of any other.
    pub fn doubt_all(&self) {
        self.doubt(u64::MAX);
    }

    fn doubt(&self, until: u64) {
        self.doubt_from.fetch_min(self.busy_since.load(Ordering::Acquire), Ordering::Release);
        self.doubt_until.fetch_max(until, Ordering::Release);
    }

    /// The number of the launch that has this tag, or zero.
    pub fn launch_of(&self, tag: u32) -> u64 {
        let latest = self.latest_launch.load(Ordering::Acquire);
        let laps =
            latest.checked_sub(tag.into()).filter(|_| tag != 0).map(|since| since / LAST_TAG);
        let number = laps.map_or(0, |laps| laps * LAST_TAG + u64::from(tag));
        let [until, from] =
            [&self.doubt_until, &self.doubt_from].map(|it| it.load(Ordering::Acquire));
        if (from..=until).contains(&number) { 0 } else { number }
    }
}

fn stride(ring_size: u64) -> usize {
    (DESCRIPTORS_AT + 8 * ring_size / LEAST_COST + ring_size + SLACK) as usize
}
