//! Following the program's allocations.
//!
//! Each gets padding after it, so that an overrun lands in no other block first. A freed one is held
//! back for a while, so that its address is not given out again. Once the GPU runtime has it back, nothing
//! is known of that address, since code that no hook sees may get it next.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use devshadow_formats::abi::Status;
use devshadow_formats::bounds::{Entry, GRANULE, MOST_SLACK};
use devshadow_formats::manifest::Language;

use super::blocks::{self, Block, Held};
use super::directories::{self, in_context};
use super::report;
use super::tree::LONGEST_RANGE;
use crate::gpu::Context;
use crate::lifecycle::Owner;
use crate::state::Shared;
use crate::sys::Address;
use crate::sys::gpu::{Driver, Stream};
use crate::sys::stack::Stack;
use crate::tool::{Allocated, Attempt, Caller, Kind, Memory};

/// The least padding, and what CUDA rounds each size up to anyway.
const PADDING: usize = 256;
const ROUNDING: usize = 512;
const _: () = assert!(PADDING + ROUNDING <= MOST_SLACK);

const MOST_HELD_BYTES: usize = 256 << 20;

/// How many of the oldest held blocks are tried, so that a free takes constant time.
const REACH: usize = 64;

/// The same in all three APIs.
const OUT_OF_MEMORY: Status = 2;

/// Until a unit has checks, allocations are left alone, and only pools' live blocks are noted.
static IS_ON: AtomicBool = AtomicBool::new(false);

pub fn turn_on() {
    IS_ON.store(true, Ordering::Relaxed);
}

pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

pub struct Heap;

fn padded(size: usize) -> usize {
    if (1..LONGEST_RANGE).contains(&size) {
        (size + PADDING).next_multiple_of(ROUNDING)
    } else {
        size
    }
}

/// A graph's own memory is live only inside each replay, so it is not followed.
fn is_captured(context: Context, stream: Option<Stream>) -> bool {
    stream.is_some_and(|stream| {
        in_context(context, stream, |gpu| Ok(gpu.is_capturing(stream))).unwrap_or(true)
    })
}

impl Memory for Heap {
    fn allocate(&self, kind: Kind, caller: &Caller, attempt: &mut Attempt) -> Status {
        let mut outcome = attempt(padded);
        if outcome.is_err_and(|status| status == OUT_OF_MEMORY) {
            (caller.context)().inspect(|&context| release_all(context, |_| true));
            outcome = attempt(|size| size);
        }
        outcome.map(|it| self.add(kind, it, caller)).err().unwrap_or(0)
    }

    fn add(&self, kind: Kind, Allocated { start, size, reserved }: Allocated, caller: &Caller) {
        if start == 0 || size == 0 {
            return;
        }
        let range = start..start.saturating_add(reserved);
        // A pool calls no GPU, so its thread need have no context, as that of PyTorch's autograd has not at first.
        let around =
            || blocks::with(|all| Some(all.at(start)?.context)).filter(|_| kind == Kind::Declared);
        let Some(context) = around().or_else(caller.context) else {
            return drop_blocks(kind, range, None);
        };
        let stack = if is_on() { Stack::capture() } else { Stack::default() };
        if start % GRANULE != 0 || reserved > LONGEST_RANGE || is_captured(context, caller.stream) {
            return drop_blocks(kind, range, None);
        }
        let is_cudas = context.language == Language::Cuda && kind.is_allocation();
        let identity =
            Driver::known().filter(|_| is_cudas).and_then(|driver| driver.buffer_at(start));
        if kind != Kind::Declared {
            // Any block here was freed where no hook saw it.
            drop_blocks(kind, range.clone(), None);
        }
        let entry = blocks::with(|all| {
            let replaced = all.declared.take_overlapping(range.clone());
            all.remember(replaced);
            let block = Block {
                kind,
                context,
                start,
                size,
                reserved,
                identity,
                allocated: all.share(stack),
                freed: None,
            };
            all.layer(kind).0.entry(start).insert_entry(block).get().entry()
        });
        directories::set(context, range, entry, caller.stream);
    }

    fn free(
        &self,
        kind: Kind,
        address: Address,
        caller: &Caller,
        free: &mut dyn FnMut(Address) -> Status,
    ) -> Status {
        let Some(block) = blocks::with(|all| all.layer(kind).0.get(&address).cloned()) else {
            return free(address);
        };
        let is_captured = is_captured(block.context, caller.stream);
        if block.freed.is_some() && kind != Kind::Declared {
            // The second free must fail as it would have.
            blocks::with(|all| all.take_held(usize::MAX, |it| it.start == address))
                .into_iter()
                .for_each(release);
            return free(address);
        }
        let is_matched = kind == block.kind || (kind, block.kind) == (Kind::Device, Kind::Managed);
        let is_held = match caller.stream {
            _ if is_captured || !is_matched || !is_on() => false,
            _ if kind == Kind::Declared => true,
            _ if block.reserved > MOST_HELD_BYTES => false,
            Some(stream) => hold_in_stream(&block, stream, free),
            None => (caller.context)() == Some(block.context) && hold(&block),
        };
        if !is_held {
            drop_blocks(kind, block.extent(), caller.stream.filter(|_| !is_captured));
            return free(address);
        }
        let stack = Stack::capture();
        blocks::with(|all| {
            if kind != Kind::Declared {
                all.declared.take_overlapping(block.extent());
            }
            let freed = Some(all.share(stack));
            all.layer(kind).0.insert(address, Block { freed, ..block.clone() });
        });
        directories::set(
            block.context,
            block.extent(),
            Entry::block(address, block.size, true),
            caller.stream,
        );
        0
    }

    fn forget(&self, start: Address) {
        let extent = blocks::with(|all| all.allocations.0.get(&start).map(Block::extent));
        extent.into_iter().for_each(|it| drop_blocks(Kind::Device, it, None));
    }

    fn forget_pool(&self, range: Range<Address>) {
        drop_blocks(Kind::Declared, range, None);
    }

    fn held_back(&self, caller: &Caller) -> usize {
        let context = (caller.context)();
        let is_here = |it: &&Held| Some(it.context) == context && it.kind == Kind::Device;
        blocks::with(|all| all.held().filter(is_here).map(|it| it.bytes).sum())
    }

    fn settle_pools(&self, caller: &Caller) {
        (caller.context)().inspect(|&context| release_all(context, |it| it.kind == Kind::Stream));
    }

    fn describe_tensor(&self, start: Address, size: usize) {
        report::check_tensor(start, size);
    }
}

/// Forgets the blocks in `range`, of `kind`'s layer and of any pool inside them.
fn drop_blocks(kind: Kind, range: Range<Address>, stream: Option<Stream>) {
    let dropped = blocks::with(|all| {
        let mut dropped = all.declared.take_overlapping(range.clone());
        if kind != Kind::Declared {
            dropped.extend(all.allocations.take_overlapping(range));
        }
        all.remember(dropped.iter().filter(|_| stream.is_some()).cloned());
        dropped
    });
    dropped
        .into_iter()
        .for_each(|it| directories::set(it.context, it.extent(), Entry::UNKNOWN, stream));
}

fn held(block: &Block, stream: Option<u64>) -> Held {
    Held {
        start: block.start,
        bytes: block.reserved,
        kind: block.kind,
        context: block.context,
        stream,
    }
}

/// Releases the oldest blocks that are wanted until `new` fits. Returns whether it is held.
fn make_room(new: Held, is_wanted: impl Fn(&Held) -> bool, mut release: impl FnMut(Held)) -> bool {
    loop {
        let step = blocks::with(|all| match all.held_bytes + new.bytes <= MOST_HELD_BYTES {
            true => {
                all.hold(new);
                Ok(())
            }
            false => Err(all.take_held(REACH, &is_wanted)),
        });
        match step {
            Err(Some(oldest)) => release(oldest),
            done => return done.is_ok(),
        }
    }
}

/// A program may rely on a free's waiting for the GPU.
fn hold(block: &Block) -> bool {
    in_context(block.context, Stream::DEFAULT, |gpu| gpu.wait_for_device()).is_ok()
        && make_room(held(block, None), |it| it.context == block.context, release)
}

/// Without waiting, only what was freed in the same stream is known to be idle there.
fn hold_in_stream(block: &Block, stream: Stream, free: &mut dyn FnMut(Address) -> Status) -> bool {
    let Ok(identity) = in_context(block.context, stream, |gpu| gpu.stream_identity(stream)) else {
        return false;
    };
    let is_same = |it: &Held| (it.context, it.stream) == (block.context, Some(identity));
    make_room(held(block, Some(identity)), is_same, |oldest| {
        if give_up(&oldest, Some(stream)) {
            free(oldest.start);
        }
    })
}

/// Forgets it. Returns whether it is still ours to free, which it is not after a reset that no hook saw.
fn give_up(held: &Held, stream: Option<Stream>) -> bool {
    let is_freed = |it: &&Block| it.freed.is_some();
    let Some(block) =
        blocks::with(|all| all.allocations.0.get(&held.start).filter(is_freed).cloned())
    else {
        return false;
    };
    drop_blocks(block.kind, block.extent(), stream);
    block.identity.is_none()
        || Driver::known().and_then(|it| it.buffer_at(block.start)) == block.identity
}

/// No kernel may be using it.
fn release(held @ Held { start, kind, context, .. }: Held) {
    if !give_up(&held, None) {
        return;
    }
    _ = in_context(context, Stream::DEFAULT, |gpu| match Driver::known() {
        Some(driver) if kind == Kind::Pinned && context.language == Language::Cuda => {
            driver.free_pinned(start)
        }
        _ => gpu.free(start),
    });
}

/// Does nothing during a capture, which a wait would break.
fn release_all(context: Context, is_wanted: impl Fn(&Held) -> bool) {
    let is_wanted = |it: &Held| it.context == context && is_wanted(it);
    let wait = || in_context(context, Stream::DEFAULT, |gpu| gpu.wait_for_device());
    if blocks::with(|all| all.held().any(is_wanted))
        && !Shared.with(|ledger| ledger.has_captures())
        && wait().is_ok()
    {
        std::iter::from_fn(|| blocks::with(|all| all.take_held(usize::MAX, is_wanted)))
            .for_each(release);
    }
}
