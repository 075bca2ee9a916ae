//! From one function's mapping and counters to its lines, branches and decisions.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use devshadow_formats::Name;
use devshadow_formats::mapping::{Condition, Counter, Counts, Kind, Mapping, Region};
use devshadow_formats::saved_run::{self, Branch, Decision, Function, Macro, Place, Side, Span};

use super::counters::Counters;
use super::decisions;
use super::lines::{self, Stretch};

/// Macros nest far less deeply. A damaged mapping may have one that expands to itself.
const DEEPEST: usize = 256;

/// A decision's, by number. A constant has no place.
type Conditions = BTreeMap<u64, (Condition, Option<Place>)>;

struct Counted<'a> {
    mapping: &'a Mapping,
    counts: Counts<'a>,
    /// For each body: its file's number in the run.
    files: Vec<usize>,
    /// For each body of a macro: the body and the region that expand to it.
    uses: Vec<Option<(usize, &'a Region)>>,
}

/// `files` has the run's number for the file of each of the mapping's bodies. Nothing if it has no code.
pub fn evaluate(
    side: Side,
    name: Name,
    mapping: &Mapping,
    files: Vec<usize>,
    counters: &Counters,
) -> Option<Function> {
    let mut uses = vec![None; mapping.bodies.len()];
    for (number, body) in mapping.bodies.iter().enumerate() {
        for region in &body.regions {
            if let Kind::Expansion(inner) = region.kind {
                *uses.get_mut(inner)? = Some((number, region));
            }
        }
    }
    let own = uses.iter().position(Option::is_none)?;
    let counted = Counted { mapping, counts: mapping.evaluate(&counters.values), files, uses };
    let macros = (0..mapping.bodies.len()).filter(|&body| body != own);
    Some(Function {
        count: counters.values.first().copied().unwrap_or(0),
        lines: counted.lines(own),
        macros: macros.filter_map(|body| counted.as_macro(body)).collect(),
        branches: counted.branches(),
        decisions: counted.decisions(&counters.bitmap),
        ..Function::new(side, saved_run::Kind::Emitted, name, counted.span(own)?)
    })
}

impl<'a> Counted<'a> {
    fn regions(&self) -> impl Iterator<Item = (usize, &'a Region)> + use<'a> {
        let bodies = self.mapping.bodies.iter().enumerate();
        bodies.flat_map(|(number, body)| body.regions.iter().map(move |region| (number, region)))
    }

    fn span(&self, body: usize) -> Option<Span> {
        let is_code = |it: &&Region| matches!(it.kind, Kind::Code(_) | Kind::Expansion(_));
        let code = || self.mapping.bodies[body].regions.iter().filter(is_code);
        let (start, end) = (code().map(|it| it.start).min()?, code().map(|it| it.end).max()?);
        Some(Span { file: self.files[body], start, end: end.max(start) })
    }

    /// A macro's name has the count of the first region in the macro.
    fn count(&self, mut region: &'a Region) -> Option<u64> {
        for _ in 0..DEEPEST {
            let Kind::Expansion(body) = region.kind else { break };
            region = self.mapping.bodies[body].regions.first()?;
        }
        region.counter().map(|counter| self.counts.of(counter))
    }

    fn lines(&self, body: usize) -> Vec<(u32, u64)> {
        let stretch = |region @ &Region { kind, start, end }| {
            let count = if kind == Kind::Skipped { None } else { Some(self.count(region)?) };
            Some(Stretch { start, end, count, is_gap: matches!(kind, Kind::Gap(_)) })
        };
        lines::counts(self.mapping.bodies[body].regions.iter().filter_map(stretch).collect())
    }

    /// One line with no choice in it, such as `#define SIZE 32`, is no code of its own.
    fn as_macro(&self, body: usize) -> Option<Macro> {
        let span = self.span(body)?;
        let regions = self.mapping.bodies[body].regions.iter();
        let has_choice = regions.filter(|it| matches!(it.kind, Kind::Code(_))).count() > 1;
        (has_choice || span.start.0 != span.end.0).then(|| Macro { span, lines: self.lines(body) })
    }

    /// The region, then the use of the macro that it is in, and so on outwards.
    fn outwards(
        &self,
        body: usize,
        region: &'a Region,
    ) -> impl Iterator<Item = (usize, &'a Region)> {
        std::iter::successors(Some((body, region)), |&(body, _)| self.uses[body]).take(DEEPEST)
    }

    fn place(&self, body: usize, region: &'a Region) -> Place {
        let span = |(body, it): (usize, &Region)| Span {
            file: self.files[body],
            start: it.start,
            end: it.end.max(it.start),
        };
        let mut place = Vec::from_iter(self.outwards(body, region).map(span));
        place.reverse();
        place
    }

    fn branches(&self) -> Vec<Branch> {
        let conditions = LazyCell::new(|| {
            let code = self.regions().filter(|(_, it)| matches!(it.kind, Kind::Code(_)));
            HashSet::<_>::from_iter(code.map(|(body, it)| (body, it.start, it.end)))
        });
        let branch = |(body, region): (usize, &'a Region)| {
            let Kind::Branch([yes, no], _) = region.kind else { return None };
            // Clang gives a constant, as in `while (0)`, no counter for one way or both. Since
            // clang 20 a `case` has one way too, but unlike a condition it is no region of its own.
            let is_case = || !conditions.contains(&(body, region.start, region.end));
            let ways = match [yes, no].map(Counter::is_zero) {
                [false, false] => &[yes, no][..],
                [false, true] if is_case() => &[yes],
                _ => return None,
            };
            let counts = ways.iter().map(|&way| self.counts.of(way)).collect();
            Some(Branch { place: self.place(body, region), counts })
        };
        self.regions().filter_map(branch).collect()
    }

    fn decisions(&self, bitmap: &[u8]) -> Vec<Decision> {
        let is_decision = |it: &(usize, &Region)| matches!(it.1.kind, Kind::Decision { .. });
        let mut all = Vec::from_iter(self.regions().filter(is_decision));
        all.sort_by_key(|&(body, it)| (body, it.start, Reverse(it.end)));
        let innermost_around = |(body, inner): (usize, &Region)| {
            let before = all.partition_point(|it| (it.0, it.1.start) <= (body, inner.start));
            (0..before)
                .rev()
                .take_while(|&at| all[at].0 == body)
                .find(|&at| all[at].1.contains(inner))
        };
        let mut conditions = vec![Conditions::new(); all.len()];
        for (body, region) in self.regions() {
            if let Kind::Branch(counters, Some(condition)) = region.kind
                && let Some(decision) = self.outwards(body, region).find_map(innermost_around)
            {
                let is_constant = counters.into_iter().any(Counter::is_zero);
                let place = (!is_constant).then(|| self.place(body, region));
                conditions[decision].insert(condition.number, (condition, place));
            }
        }
        let all = all.iter().zip(conditions);
        all.filter_map(|(&(body, region), it)| self.decision(body, region, it, bitmap)).collect()
    }

    fn decision(
        &self,
        body: usize,
        region: &'a Region,
        conditions: Conditions,
        bitmap: &[u8],
    ) -> Option<Decision> {
        let Kind::Decision { end_bit, conditions: count } = region.kind else { return None };
        conditions.keys().copied().eq(1..=count).then_some(())?;
        let successors =
            |Condition { next: [yes, no], .. }| [no, yes].map(|it| (it as usize).checked_sub(1));
        let graph = Vec::from_iter(conditions.values().map(|it| successors(it.0)));
        Some(Decision {
            place: self.place(body, region),
            vectors: decisions::taken(&graph, end_bit, bitmap)?,
            conditions: conditions.into_values().map(|(_, place)| place).collect(),
        })
    }
}
