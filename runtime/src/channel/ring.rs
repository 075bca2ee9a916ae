//! A reader's place in one ring.

use std::sync::atomic::Ordering;

use devshadow_formats::channel::{self, DESCRIPTORS_AT, Descriptor, LEAST_COST};

use super::Channel;

pub struct Ring {
    /// In the channel's host memory.
    at: usize,
    /// How many descriptors have been dealt with.
    turn: u64,
    released: u64,
}

/// Records that lie side by side, and are of one stream and one launch.
pub struct Found<'a> {
    pub tag: u32,
    pub records: &'a [u8],
    /// None had been written after them.
    pub is_latest: bool,
    turns: u64,
    cost: u64,
}

impl Ring {
    pub(super) fn at(at: usize) -> Self {
        Self { at, turn: 0, released: 0 }
    }

    /// A reader that has come this far has all that is in the ring now.
    pub fn horizon(&self, channel: &Channel) -> u64 {
        self.turn + slots(channel)
    }

    fn descriptor(&self, channel: &Channel, turn: u64) -> Option<Descriptor> {
        let (slots, first) = (slots(channel), self.at + DESCRIPTORS_AT as usize);
        let word = channel.host.pages.word(first + 8 * (turn & (slots - 1)) as usize);
        Some(Descriptor(word.load(Ordering::Acquire)))
            .filter(|it| it.is_of_lap(turn >> slots.ilog2()))
    }

    /// The stream of the next records before `horizon`, if they are there.
    pub fn next_stream(&mut self, channel: &Channel, horizon: u64) -> Option<u32> {
        let ahead = if channel.has_faulted.load(Ordering::Acquire) { slots(channel) } else { 1 };
        let mut turns = self.turn..horizon.min(self.turn + ahead);
        let (turn, first) = turns.find_map(|turn| Some((turn, self.descriptor(channel, turn)?)))?;
        self.turn = turn;
        Some(first.stream())
    }

    /// Those records. They stay in place until they are released.
    pub fn next<'a>(&self, channel: &'a Channel, record_size: u64) -> Found<'a> {
        let first = self.descriptor(channel, self.turn).expect("`next_stream` has seen it");
        let (mut size, mut cost, mut turns) = (0, 0, 0);
        // Warps can go on with the rest of the ring meanwhile.
        while cost < channel.ring_size / 8
            && let Some(next) = self.descriptor(channel, self.turn + turns)
            && (next.stream(), next.tag(), next.place())
                == (first.stream(), first.tag(), first.place() + size)
        {
            size += next.count() * record_size;
            cost += channel::cost(next.count() * record_size);
            turns += 1;
        }
        let start = self.at + (DESCRIPTORS_AT + 8 * slots(channel) + first.place()) as usize;
        let records = channel.host.pages.bytes(start, size as usize);
        let is_latest = self.descriptor(channel, self.turn + turns).is_none();
        Found { tag: first.tag(), records, is_latest, turns, cost }
    }

    /// Goes past records whose size is not known, once the next ones show where they end. Returns
    /// whether it could.
    pub fn skip(&mut self, channel: &Channel) -> bool {
        let Some((this, next)) =
            self.descriptor(channel, self.turn).zip(self.descriptor(channel, self.turn + 1))
        else {
            return false;
        };
        let cost = channel::cost(next.place().wrapping_sub(this.place()) % channel.ring_size);
        self.release(channel, Found { tag: 0, records: &[], is_latest: false, turns: 1, cost });
        true
    }

    pub fn release(&mut self, channel: &Channel, found: Found) {
        self.turn += found.turns;
        self.released += found.cost;
        channel.host.pages.word(self.at).store(self.released, Ordering::Release);
    }
}

fn slots(channel: &Channel) -> u64 {
    channel.ring_size / LEAST_COST
}
