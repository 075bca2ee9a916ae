//! What is allocated and what was freed, with where that was.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use devshadow_formats::bounds::Entry;

use crate::gpu::Context;
use crate::state;
use crate::sys::Address;
use crate::sys::stack::Stack;
use crate::tool::Kind;

/// How many blocks are remembered after a stream has replaced them.
const MOST_PAST: usize = 1 << 14;

/// A program with more different stacks shares none of the further ones.
const MOST_STACKS: usize = 1 << 16;

#[derive(Clone)]
pub struct Block {
    pub kind: Kind,
    pub context: Context,
    pub start: Address,
    pub size: usize,
    /// With its padding.
    pub reserved: usize,
    /// What CUDA knows it by. Another allocation at this address has another.
    pub identity: Option<u64>,
    pub allocated: Arc<Stack>,
    pub freed: Option<Arc<Stack>>,
}

impl Block {
    pub fn extent(&self) -> Range<Address> {
        self.start..self.start + self.reserved
    }

    pub fn entry(&self) -> Entry {
        Entry::block(self.start, self.size, self.freed.is_some())
    }

    pub fn is_live_at(&self, address: Address) -> bool {
        self.freed.is_none() && address.wrapping_sub(self.start) < self.size
    }
}

/// Blocks that do not overlap, by their starts.
#[derive(Default)]
pub struct Layer(pub BTreeMap<Address, Block>);

impl Layer {
    pub fn at(&self, address: Address) -> Option<&Block> {
        self.0
            .range(..=address)
            .next_back()
            .map(|it| it.1)
            .filter(|it| it.extent().contains(&address))
    }

    pub fn take_overlapping(&mut self, range: Range<Address>) -> Vec<Block> {
        let start = self.at(range.start).map_or(range.start, |it| it.start);
        self.0.extract_if(start..range.end, |_, _| true).map(|it| it.1).collect()
    }
}

/// A freed allocation that the GPU runtime does not have back yet.
#[derive(Clone, Copy)]
pub struct Held {
    pub start: Address,
    pub bytes: usize,
    pub kind: Kind,
    pub context: Context,
    /// The identity of the stream that it was freed in.
    pub stream: Option<u64>,
}

#[derive(Default)]
pub struct Blocks {
    /// The GPU runtime's, live or held back.
    pub allocations: Layer,
    /// Those that pools have declared, which may lie inside the others.
    pub declared: Layer,
    /// The oldest first. A kernel that is still queued may see them.
    past: VecDeque<Block>,
    /// The oldest first.
    held: VecDeque<Held>,
    pub held_bytes: usize,
    stacks: BTreeSet<Arc<Stack>>,
}

pub fn with<R>(work: impl FnOnce(&mut Blocks) -> R) -> R {
    state::with_own(work)
}

impl Blocks {
    pub fn share(&mut self, stack: Stack) -> Arc<Stack> {
        self.stacks.get(&stack).cloned().unwrap_or_else(|| {
            let new = Arc::new(stack);
            self.stacks.extend((self.stacks.len() < MOST_STACKS).then(|| new.clone()));
            new
        })
    }

    pub fn layer(&mut self, kind: Kind) -> &mut Layer {
        if kind == Kind::Declared { &mut self.declared } else { &mut self.allocations }
    }

    pub fn remember(&mut self, blocks: impl IntoIterator<Item = Block>) {
        self.past.extend(blocks);
        self.past.drain(..self.past.len().saturating_sub(MOST_PAST));
    }

    /// The newest block that a kernel can have seen with this start and size.
    pub fn seen_as(&self, start: Address, size: usize, is_freed: bool) -> Option<&Block> {
        let present =
            [&self.declared, &self.allocations].into_iter().filter_map(|it| it.0.get(&start));
        let fits =
            |it: &&Block| (it.start, it.size) == (start, size) && (it.freed.is_some() || !is_freed);
        present.chain(self.past.iter().rev()).find(fits)
    }

    /// A pool's block comes before the allocation that it lies in.
    pub fn at(&self, address: Address) -> Option<&Block> {
        self.declared.at(address).or_else(|| self.allocations.at(address))
    }

    pub fn hold(&mut self, held: Held) {
        self.held_bytes += held.bytes;
        self.held.push_back(held);
    }

    pub fn held(&self) -> impl Iterator<Item = &Held> {
        self.held.iter()
    }

    /// Takes the first that is wanted, of the `reach` oldest.
    pub fn take_held(&mut self, reach: usize, is_wanted: impl Fn(&Held) -> bool) -> Option<Held> {
        let held = self.held.remove(self.held.iter().take(reach).position(is_wanted)?)?;
        self.held_bytes -= held.bytes;
        Some(held)
    }

    pub fn end_context(&mut self, context: Context) {
        for layer in [&mut self.allocations, &mut self.declared] {
            layer.0.retain(|_, it| it.context != context);
        }
        self.past.retain(|it| it.context != context);
        self.held.retain(|it| it.context != context);
        self.held_bytes = self.held.iter().map(|it| it.bytes).sum();
    }
}
