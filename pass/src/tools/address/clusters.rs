//! One test for accesses that always run together, at constant distances from each other.

use std::collections::{BTreeMap, HashMap};

use devshadow_formats::bounds::LENGTH_BITS;

use super::accesses::Access;
use super::bounds::{Located, Locator};
use super::origins;
use super::sites::Sites;
use crate::device::report::Checks;
use crate::ir::calls;
use crate::llvm::Comparison::{LLVMIntUGE, LLVMIntUGT};
use crate::llvm::{Builder, Global, Module, Position, Value};

/// No instruction needs more.
const MOST_ALIGNMENT: u64 = 16;

/// Further apart, a distance might not fit 32 bits.
const MOST_DISTANCE: u64 = 1 << 28;

/// The first runs first.
type Cluster = Vec<(Access, Position)>;

/// Returns the instructions whose objects can never be known.
pub fn check(
    function: Global,
    accesses: Vec<Access>,
    locator: &mut Locator,
    sites: &mut Sites,
    checks: &mut Checks,
) -> Vec<Value> {
    let clusters = gather(function, accesses);
    let mut checker = Checker { locator, sites, checks, misaligned: HashMap::new() };
    let unchecked = clusters.into_iter().filter(|it| !checker.check(it));
    unchecked.flatten().map(|(access, _)| access.instruction).collect()
}

fn fixed_length(access: &Access) -> Option<u64> {
    access.length.as_integer().filter(|&it| it < MOST_DISTANCE)
}

/// Whether every offset that the access can have is inside its variable, and aligned.
fn is_certain(
    module: Module,
    access: &Access,
    Position { base, zero_bits, range, .. }: Position,
) -> bool {
    let (variable, start) = module.base_and_offset(base);
    let (size, alignment) = match origins::split(variable) {
        (_, steps) if !steps.is_empty() => return false,
        (variable, _) => match variable.as_global().filter(|it| it.is_variable()) {
            Some(global) => (global.size(), global.alignment().into()),
            None => (variable.local_size(module), MOST_ALIGNMENT),
        },
    };
    let [least, most] = range.map(|it| i128::from(it) + i128::from(start));
    let need = access.alignment.min(MOST_ALIGNMENT);
    let fits = |(size, length): (u64, u64)| least >= 0 && most + i128::from(length) <= size.into();
    size.zip(access.length.as_integer()).is_some_and(fits)
        && need <= alignment
        && need.ilog2() <= zero_bits.min(start.trailing_zeros())
}

fn gather(function: Global, accesses: Vec<Access>) -> Vec<Cluster> {
    let positions = function.positions(&Vec::from_iter(accesses.iter().map(|it| it.pointer)));
    let (mut accesses, mut clusters) =
        (accesses.into_iter().zip(positions).peekable(), Vec::<Cluster>::new());
    for block in function.blocks() {
        let mut open = HashMap::<_, usize>::new();
        for instruction in block.instructions() {
            while let Some((access, position)) =
                accesses.next_if(|it| it.0.instruction == instruction)
            {
                if is_certain(function.module(), &access, position) {
                    continue;
                }
                let key =
                    (position.class, origins::split(access.pointer).0, access.guard.is_some());
                let is_near = |&index: &usize| {
                    clusters[index][0].1.distance.abs_diff(position.distance) < MOST_DISTANCE
                };
                let is_fixed = fixed_length(&access).is_some();
                match open.get(&key).copied().filter(|it| is_fixed && is_near(it)) {
                    Some(index) => clusters[index].push((access, position)),
                    None => {
                        open.extend(is_fixed.then_some((key, clusters.len())));
                        clusters.push(vec![(access, position)]);
                    }
                }
            }
            if !calls::is_passed(instruction) && instruction.touches_memory() {
                open.clear();
            }
        }
    }
    clusters
}

struct Checker<'a, 'b> {
    locator: &'a mut Locator<'b>,
    sites: &'a mut Sites,
    checks: &'a mut Checks,
    /// Whether each base lacks an alignment.
    misaligned: HashMap<(Value, u64), Value>,
}

impl Checker<'_, '_> {
    /// Returns false if the object can never be known.
    fn check(&mut self, cluster: &Cluster) -> bool {
        let (first, position) = cluster[0];
        if self
            .locator
            .only_origin(first.pointer)
            .is_some_and(|it| it.name_starts_with("__devshadow_"))
        {
            return true;
        }
        let Some(located) = self.locator.locate(first.pointer, first.instruction) else {
            return false;
        };
        match fixed_length(&first) {
            Some(_) if first.guard.is_none() || cluster.len() > 1 => {
                self.check_fixed(cluster, &located)
            }
            _ => self.check_varying(first, position, &located, None),
        }
        true
    }

    fn check_fixed(&mut self, cluster: &Cluster, located: &Located) {
        let (first, position) = cluster[0];
        let at = Builder::before(first.instruction);
        let span = |(access, own): &(Access, Position)| {
            let start = own.distance - position.distance;
            (start, start + fixed_length(access).unwrap_or(0) as i64)
        };
        let (start, end) =
            cluster.iter().map(span).fold((0, 0), |all, it| (it.0.min(all.0), it.1.max(all.1)));
        let moved = |value: Value, by: i64| {
            if by == 0 { value } else { at.add(value, value.ty().signed(by)) }
        };
        let is_outside = |byte| at.compare(moved(located.offset, byte), LLVMIntUGE, located.size);

        // The back end may merge neighbours into one access, with the alignment that the first promises.
        let need = |it: &(Access, Position)| {
            it.0.alignment.min(MOST_ALIGNMENT).min(1 << (end - span(it).0).ilog2())
        };
        let strictest = cluster.iter().rev().max_by_key(|it| need(it)).expect("it is not empty");
        let alignment = need(strictest);
        let misaligned =
            self.is_misaligned(first, strictest.1, span(strictest).0, alignment, located);
        // An aligned access cannot start before its object and end inside it.
        let is_whole = (end - start) as u64 <= alignment;
        let ends = [(!is_whole).then(|| is_outside(start)), Some(is_outside(end - 1)), misaligned];
        let suspect = any(&at, ends.into_iter().flatten());
        if suspect.is_zero() {
            return;
        }

        if first.guard.is_some() {
            for it @ &(access, position) in cluster {
                let at = Builder::before(access.instruction);
                let moved = |value: Value| at.add(value, value.ty().signed(span(it).0));
                let own = Located {
                    offset: moved(located.offset),
                    address: moved(located.address),
                    ..*located
                };
                // One test of alignment serves those that are a multiple of it apart.
                let is_alike = (span(it).0 - span(strictest).0)
                    % access.alignment.min(MOST_ALIGNMENT) as i64
                    == 0
                    && access.alignment.min(MOST_ALIGNMENT) <= alignment;
                self.check_varying(access, position, &own, is_alike.then_some(suspect));
            }
            return;
        }

        // The copies in an unrolled loop share a site, and its lowest and highest stand for all.
        let mut by_site = BTreeMap::new();
        for it in cluster {
            let ((start, end), site) = (span(it), self.sites.of(&it.0, located.variable));
            let (low, high, is_strictest) =
                by_site.entry((site, end - start)).or_insert((start, start, false));
            (*low, *high) = (start.min(*low), start.max(*high));
            *is_strictest |= std::ptr::eq(it, strictest);
        }
        let is_alone = cluster.len() == 1;
        for ((site, length), (low, high, is_strictest)) in by_site {
            let (mut failed, mut address) = (suspect, moved(located.address, low));
            if !is_alone {
                failed = any(&at, [is_outside(low), is_outside(low + length - 1)]);
                if high != low {
                    address = at.select(failed, address, moved(located.address, high));
                    failed = any(&at, [failed, is_outside(high + length - 1)]);
                }
            }
            let misaligned = misaligned.filter(|_| is_strictest);
            let mut access = at.module().i64(length as u64 | 1 << LENGTH_BITS);
            if let Some(misaligned) = misaligned {
                // The optimiser may have split a vector, and the report is of the whole.
                let whole = alignment.max(length as u64);
                let strict = access.ty().constant(whole | alignment << LENGTH_BITS);
                if is_alone {
                    access = strict;
                } else {
                    access = at.select(misaligned, strict, access);
                    address =
                        at.select(misaligned, moved(located.address, span(strictest).0), address);
                    failed = any(&at, [failed, misaligned]);
                }
            }
            let operands = [address, access, located.object[0], located.object[1]];
            self.checks.add(first.instruction, [suspect, failed], site, &operands);
        }
    }

    /// For an access whose length is not a constant, or that may not happen. `suspect` is its cluster's.
    fn check_varying(
        &mut self,
        access: Access,
        position: Position,
        located: &Located,
        suspect: Option<Value>,
    ) {
        let (at, alignment) =
            (Builder::before(access.instruction), access.alignment.min(MOST_ALIGNMENT));
        let word = at.module().int(64);
        let length = at.resize(access.length, word);
        let is_outside = match length.as_integer().filter(|&it| it <= alignment) {
            Some(whole) => {
                let last = at.add(located.offset, located.offset.ty().constant(whole - 1));
                vec![at.compare(last, LLVMIntUGE, located.size)]
            }
            None => {
                let [offset, size] = [located.offset, located.size].map(|it| at.resize(it, word));
                let rest = at.subtract(size, offset);
                vec![at.compare(offset, LLVMIntUGE, size), at.compare(length, LLVMIntUGT, rest)]
            }
        };
        let misaligned = self.is_misaligned(access, position, 0, alignment, located);
        // The address of an access that does not happen may be poison.
        let is_bad = at.freeze(any(&at, is_outside.into_iter().chain(misaligned)));
        let happens =
            access.guard.into_iter().fold(at.is_nonzero(length), |all, it| at.and(all, it));
        let length = at.and(length, word.constant((1 << LENGTH_BITS) - 1));
        let described = at.or(length, word.constant(alignment << LENGTH_BITS));
        let operands = [located.address, described, located.object[0], located.object[1]];
        let site = self.sites.of(&access, located.variable);
        let failed = at.and(happens, is_bad);
        self.checks.add(access.instruction, [suspect.unwrap_or(failed), failed], site, &operands);
    }

    /// For the address at `position`, which is `distance` from that of `first`. Nothing if it cannot be.
    fn is_misaligned(
        &mut self,
        first: Access,
        position: Position,
        distance: i64,
        alignment: u64,
        located: &Located,
    ) -> Option<Value> {
        let at = Builder::before(first.instruction);
        let module = at.module();
        let test = |at: &Builder, number| at.is_nonzero(at.and(number, module.i64(alignment - 1)));
        // The compiler aligns a local variable for its accesses.
        let is_local = located.variable.is_some_and(|it| it.as_global().is_none());
        if alignment == 1 {
            None
        } else if position.zero_bits < alignment.ilog2() {
            let address = match located.variable {
                Some(_) if !is_local => at.address_as_number(first.pointer),
                _ => located.address,
            };
            Some(test(&at, at.add(address, module.i64(distance as u64))))
        } else if is_local {
            None
        } else {
            let key = (position.base.aligned_base(module, alignment)?, alignment);
            let locator = &mut self.locator;
            Some(*self.misaligned.entry(key).or_insert_with(|| {
                let at = locator.after(key.0);
                test(&at, at.address_as_number(key.0))
            }))
        }
    }
}

fn any(at: &Builder, conditions: impl IntoIterator<Item = Value>) -> Value {
    let possible = conditions.into_iter().filter(|it| !it.is_zero());
    possible.reduce(|any, one| at.or(any, one)).unwrap_or(at.module().int(1).zero())
}
