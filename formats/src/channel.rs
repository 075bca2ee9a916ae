//! How a stream's records get from a running kernel to the host.
//!
//! A context has one *channel*: some rings in pinned host memory, and their state in device
//! memory. All threads of a block use one ring. A warp appends in four steps:
//!
//! 1. It claims room, or waits until the reader has released some.
//! 2. It takes the next place and the next descriptor, with one atomic add.
//! 3. Its threads write their records side by side.
//! 4. It writes the [`Descriptor`], which tells the reader that they are there.
//!
//! Compiled kernels depend on all of this, so a change that they would misread needs a new revision in [`crate::abi`].

use crate::limits;

/// A stream becomes a [`Control`] of this name plus its own.
pub const CONTROL_PREFIX: &str = "__devshadow_stream_";

#[repr(C)]
pub struct Control {
    /// The device's address of a [`Header`], or zero while no one listens.
    pub channel: u64,
    /// The stream's part of each descriptor.
    pub descriptor: u64,
    /// How many records found no room.
    pub lost: u64,
}

/// In device memory. Each ring's [`State`] follows it.
#[repr(C, align(128))]
pub struct Header {
    /// The tags of the launches that are running, or zeros. A record is given one only if no
    /// other may be of its kernel.
    pub running: [u32; RUNNING_SLOTS],
    /// Every warp needs this and the next two, and gets them with one load.
    pub rings: u32,
    /// The bytes of records in a ring: a power of two.
    pub ring_size: u32,
    /// For how many nanoseconds a warp waits on a reader that does nothing. Zero drops at once.
    pub patience: u64,
    /// The [`kernel_id`] of each launch in `running`, or zero where it may be any. So a kernel whose
    /// launch was not seen does not take the tag of one beside it.
    pub kernels: [u32; RUNNING_SLOTS],
}

/// Never zero.
pub fn kernel_id(mangled_name: impl AsRef<[u8]>) -> u32 {
    crate::hash(mangled_name) as u32 | 1
}

pub const RUNNING_SLOTS: usize = 8;

/// In device memory. All but the two addresses start at zero.
#[repr(C, align(128))]
pub struct State {
    /// The ring in host memory. It starts with the sum of the costs that the reader has released.
    pub host: u64,
    /// A number in host memory that rises while the reader gets work done.
    pub host_beat: u64,
    _own_sector: [u64; 2],
    /// The sum of the costs that warps have claimed.
    pub claimed: u64,
    /// The next place, in grains, in the high half; the next descriptor in the low one.
    pub head: u64,
    /// What was last seen of the two numbers in host memory.
    pub released: u64,
    pub beat: u64,
    /// One more than the beat at which a warp gave up. Others need not wait again.
    pub stuck: u64,
    /// Nonzero while a warp is reading host memory for all the others.
    pub asking: u64,
}

/// A warp's records start at a multiple of this.
pub const GRAIN: u64 = 16;
/// No append costs less, so a ring cannot run out of descriptors before it runs out of room.
pub const LEAST_COST: u64 = 64;
/// Never claimed: a carry out of the low half of `head` skips a grain.
pub const MARGIN: u64 = 256;
/// Where the descriptors start in a ring. The records follow them.
pub const DESCRIPTORS_AT: u64 = 128;
/// A warp's records stay in one piece, so they can run this far past the end of a ring.
pub const SLACK: u64 = 64 * limits::RECORD_BYTES.most;

pub const LARGEST_RING: u64 = GRAIN << (Descriptor::STREAM_AT - Descriptor::PLACE_AT);
pub const MOST_STREAMS: u32 = 1 << (Descriptor::TAG_AT - Descriptor::STREAM_AT);
/// Tags run from one to this, and then start again.
pub const LAST_TAG: u64 = (1 << (Descriptor::LAP_AT - Descriptor::TAG_AT)) - 1;

/// What an append of this many bytes takes of a ring's room.
pub fn cost(bytes: u64) -> u64 {
    bytes.next_multiple_of(GRAIN).max(LEAST_COST)
}

/// One append of one warp.
#[derive(Clone, Copy)]
pub struct Descriptor(pub u64);

impl Descriptor {
    pub const PLACE_AT: u32 = 7;
    pub const STREAM_AT: u32 = 25;
    pub const TAG_AT: u32 = 40;
    /// Set on even laps, so that neither zeros nor the lap before pass for news.
    pub const LAP_AT: u32 = 63;

    fn bits(self, from: u32, to: u32) -> u64 {
        self.0 >> from & ((1 << (to - from)) - 1)
    }

    pub fn count(self) -> u64 {
        self.bits(0, Self::PLACE_AT)
    }

    /// In bytes, from the ring's first record.
    pub fn place(self) -> u64 {
        self.bits(Self::PLACE_AT, Self::STREAM_AT) * GRAIN
    }

    pub fn stream(self) -> u32 {
        self.bits(Self::STREAM_AT, Self::TAG_AT) as u32
    }

    /// Zero if the launch is not known.
    pub fn tag(self) -> u32 {
        self.bits(Self::TAG_AT, Self::LAP_AT) as u32
    }

    pub fn is_of_lap(self, lap: u64) -> bool {
        self.0 >> Self::LAP_AT != lap & 1
    }
}
