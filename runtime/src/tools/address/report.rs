//! Judging a finding by the blocks that the host knows, and wording it.

use devshadow_formats::bounds::{Access, Fault, MOST_SLACK, TOOL};
use devshadow_formats::environment::Sighting;
use devshadow_formats::finding::Finding;

use super::blocks::{self, Block, Blocks};
use super::directories;
use crate::findings::{self, suppressions};
use crate::sys::Address;
use crate::sys::gpu::Driver;
use crate::sys::stack::{Frame, Stack};
use crate::tool::Kind;

/// Of a host's stack.
const MOST_FRAMES: usize = 10;

fn is_misaligned(fault: &Fault) -> bool {
    !fault.address.is_multiple_of(fault.alignment.max(1))
}

fn blamed(all: &Blocks, fault: &Fault) -> Option<Block> {
    all.seen_as(fault.start as Address, fault.size as usize, fault.is_freed).cloned()
}

/// Whether the kernel has gone by an entry that does not tell the whole truth.
pub fn is_false(finding: &Finding) -> bool {
    let fault = Fault::of(finding.operands);
    if fault.is_variable || fault.start == 0 || is_misaligned(&fault) {
        return false;
    }
    let (first, last) =
        (fault.address as Address, fault.address.wrapping_add(fault.length - 1) as Address);
    let block = blocks::with(|all| {
        let block = blamed(all, &fault)?;
        let is_successor = |it: &Block| {
            let overlaps = it.start < block.extent().end && block.start < it.extent().end;
            overlaps && it.is_live_at(first) && it.is_live_at(last)
        };
        let has_successor = directories::may_lag() && all.at(first).is_some_and(is_successor);
        (!has_successor
            && !is_one_range(all, &block, first.min(block.start), last.max(block.start)))
        .then_some(block)
    });
    // Code that no hook sees may have freed the block, and got its address again.
    let is_replaced = |block: Block| {
        let now = block.identity.and_then(|_| Driver::known()?.buffer_at(block.start));
        block.kind != Kind::Stream && now.is_some() && now != block.identity
    };
    block.is_none_or(is_replaced)
}

/// A program can register or reserve one buffer in several pieces.
fn is_one_range(all: &Blocks, block: &Block, mut from: Address, last: Address) -> bool {
    let is_piece = |it: &&Block| {
        it.kind == block.kind && [Kind::Registered, Kind::Reserved].contains(&it.kind)
    };
    while from <= last {
        let Some(piece) = all.allocations.at(from).filter(is_piece) else { return false };
        from = piece.extent().end;
    }
    true
}

pub fn print(finding: &Finding, sighting: Sighting) {
    let (mut fault, Access { verb, variable }) =
        (Fault::of(finding.operands), Access::of(&finding.site));
    let is_block = !fault.is_variable && fault.start != 0;
    let block = is_block.then(|| blocks::with(|all| nearest(all, &fault))).flatten();
    if let Some(block) = &block {
        (fault.start, fault.size) = (block.start as u64, block.size as u64);
    }
    let object = match &block {
        Some(block) => noun(block).into(),
        None if variable.as_bytes().is_empty() => "a variable".into(),
        None => variable.to_string(),
    };
    let (access, place) = (format!("{verb} of {}", bytes(fault.length)), place(&fault, &object));
    let is_known = is_block || fault.is_variable;
    let message = match () {
        _ if !is_known && fault.address >> 32 == 0 => {
            format!("{access} through a null pointer, at address {:#x}", fault.address)
        }
        _ if !is_known => format!(
            "misaligned {access} at address {:#x}, which is no multiple of {}",
            fault.address, fault.alignment
        ),
        _ if fault.is_freed => format!("use after free: {access}, {place}"),
        _ if fault.is_inside() => format!(
            "misaligned {access}, {place}; it needs an address that is a multiple of {}",
            fault.alignment
        ),
        _ => format!("out-of-bounds {access}, {place}"),
    };
    let calls = finding.site.calls().map(|[function, place]| format!("{function} {place}"));
    let notes =
        [numbered(calls), block.map_or(Vec::new(), |it| history(&it, fault.is_freed))].concat();
    findings::print(Sighting { message: format!("{message} [{TOOL}]"), notes, ..sighting }, false);
}

/// An address at the end of one block's padding was more likely meant for the next.
fn nearest(all: &Blocks, fault: &Fault) -> Option<Block> {
    let (block, address) = (blamed(all, fault)?, fault.address as Address);
    let past_end = address
        .checked_sub(block.start + block.size)
        .filter(|&it| it < MOST_SLACK && !fault.is_freed);
    let is_nearer = |next: &&Block| {
        next.freed.is_none() && next.start > address && Some(next.start - address) < past_end
    };
    Some(all.allocations.0.get(&block.extent().end).filter(is_nearer).cloned().unwrap_or(block))
}

/// Reports a tensor map that reaches past the block that it starts in.
pub fn check_tensor(start: Address, size: usize) {
    let is_bad = |all: &Blocks, it: &Block| {
        let last = start.saturating_add(size.saturating_sub(1));
        !it.is_live_at(last) && !is_one_range(all, it, start, last)
    };
    let Some(block) = blocks::with(|all| all.at(start).filter(|it| is_bad(all, it)).cloned())
    else {
        return;
    };
    let frames = Stack::capture().frames();
    let names =
        frames.iter().flat_map(|it| [Some(it.function.clone()), it.place.clone().map(|it| it.0)]);
    if suppressions::cover(TOOL, &Vec::from_iter(names.flatten())) {
        return;
    }
    let freed = if block.freed.is_some() { ", which is freed" } else { "" };
    let message = format!(
        "a tensor map describes {}, from byte {} of {} of {}{freed} [{TOOL}]",
        bytes(size as u64),
        start - block.start,
        noun(&block),
        bytes(block.size as u64)
    );
    let (file, line, column) =
        frames.iter().find_map(|it| it.place.clone()).unwrap_or(("<unknown>".into(), 0, 0));
    let notes = [listed("encoded by", frames), history(&block, block.freed.is_some())].concat();
    findings::print(
        Sighting {
            file: file.into(),
            line,
            column,
            check: TOOL.into(),
            message,
            notes,
            ..Sighting::default()
        },
        false,
    );
}

fn noun(block: &Block) -> &'static str {
    match block.kind {
        Kind::Device | Kind::Stream => "a device allocation",
        Kind::Managed => "a managed allocation",
        Kind::Pinned => "a pinned allocation",
        Kind::Registered => "a registered host buffer",
        Kind::Reserved => "a reserved address range",
        Kind::Declared => "a pool's block",
    }
}

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

fn place(fault: &Fault, object: &str) -> String {
    let position = match fault.offset() {
        before @ ..0 => format!("{} before", bytes(before.unsigned_abs())),
        offset if offset as u64 >= fault.size => {
            format!("{} after", bytes(offset as u64 - fault.size))
        }
        offset => format!("at byte {offset} of"),
    };
    format!("{position} {object} of {}", bytes(fault.size))
}

fn history(block: &Block, is_freed: bool) -> Vec<String> {
    let freed = block.freed.as_ref().filter(|_| is_freed).map(|it| listed("freed by", it.frames()));
    [freed.unwrap_or_default(), listed("allocated by", block.allocated.frames())].concat()
}

fn listed(title: &str, frames: Vec<Frame>) -> Vec<String> {
    let describe = |Frame { function, place }| match place {
        Some((file, line, _)) => format!("{function} {file}:{line}"),
        None => function,
    };
    let title = (!frames.is_empty()).then(|| title.to_owned());
    title.into_iter().chain(numbered(frames.into_iter().take(MOST_FRAMES).map(describe))).collect()
}

fn numbered(frames: impl Iterator<Item = String>) -> Vec<String> {
    frames.enumerate().map(|(number, frame)| format!("  #{number} {frame}")).collect()
}
