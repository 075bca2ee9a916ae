//! One file's coverage, from the functions and macros that are written in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use devshadow_formats::mapping::Position;
use devshadow_formats::saved_run::{self as saved, Kind, Place, Side, Span};

use super::{Branch, Condition, Coverage, Figures, File, Function, Hits, Instance, Tallies, mcdc};
use crate::cov::sources::Exclusions;

type Lines = BTreeMap<u32, Hits>;

/// What a run has of one file.
#[derive(Default)]
pub struct Contents<'a> {
    pub functions: Vec<&'a saved::Function>,
    /// Each use of a macro that is defined here, with the function that it is in.
    pub macros: Vec<(&'a saved::Macro, &'a saved::Function)>,
}

impl Contents<'_> {
    /// Returns whether there was any that has lines.
    pub fn remove_host_code(&mut self) -> bool {
        let functions = self.functions.extract_if(.., |it| it.side == Side::Host);
        let macros = self.macros.extract_if(.., |(_, user)| user.side == Side::Host);
        functions.filter(|it| !it.lines.is_empty()).count() + macros.count() > 0
    }
}

struct Builder<'a> {
    contents: &'a Contents<'a>,
    /// The first and last line of every function, on either side.
    spans: BTreeSet<(u32, u32)>,
    /// Whether a file is the project's or in the report. Branches in other files' macros do not count.
    counts: &'a dyn Fn(usize) -> bool,
}

pub fn build(
    path: PathBuf,
    text: Option<Vec<u8>>,
    contents: &Contents,
    mut exclusions: Exclusions,
    counts: &dyn Fn(usize) -> bool,
) -> File {
    let spans: BTreeSet<_> =
        contents.functions.iter().map(|it| (it.span.start.0, it.span.end.0)).collect();
    for &marker in &exclusions.functions {
        let next = spans.range((marker, 0)..).next();
        exclusions.lines.extend(next.into_iter().flat_map(|&(first, last)| first..=last));
    }
    let builder = Builder { contents, spans, counts };
    let [host, device] = super::SIDES.map(|side| without(builder.coverage(side), &exclusions));
    let combined = combine(&host, &device);
    let [host_tallies, device_tallies, combined_tallies] =
        [&host, &device, &combined].map(Tallies::of);
    let figures =
        Figures { host: host_tallies, device: device_tallies, combined: combined_tallies };
    File { path, text, host, device, combined, figures, excluded: exclusions.lines }
}

fn hits(function: &saved::Function, count: u64) -> Hits {
    Hits { count, is_least: function.has_only_flags && count > 0 }
}

fn add(sum: &mut Lines, lines: impl IntoIterator<Item = (u32, Hits)>) {
    for (number, hits) in lines {
        let line = sum.entry(number).or_default();
        *line = line.plus(hits);
    }
}

impl Builder<'_> {
    fn of_kind(&self, side: Side, kind: Kind) -> impl Iterator<Item = &saved::Function> {
        self.contents.functions.iter().copied().filter(move |it| (it.side, it.kind) == (side, kind))
    }

    fn coverage(&self, side: Side) -> Coverage {
        let mut coverage = Coverage::default();
        // Instances add up. Where different functions or macros share a line, it has the greatest count.
        let mut mark = |lines: Lines| {
            for (number, hits) in lines {
                let line = coverage.lines.entry(number).or_default();
                line.hits = line.hits.or_more(hits);
            }
        };
        let mut functions = Vec::new();
        let mut by_end = BTreeMap::<Position, Vec<_>>::new();
        self.of_kind(side, Kind::Emitted)
            .for_each(|it| by_end.entry(it.span.end).or_default().push(it));
        for instances in by_end.values() {
            let (function, mut lines) = (self.emitted(instances), Lines::new());
            function.instances.iter().for_each(|it| add(&mut lines, it.lines.clone()));
            mark(lines);
            functions.push(function);
        }

        let (emitted, constexpr) =
            (self.edges(side, Kind::Emitted), self.edges(side, Kind::Constexpr));
        let missed = |function: &saved::Function| {
            function.lines.iter().map(|it| (it.0, Hits::default())).collect()
        };
        let mut listed = BTreeSet::new();
        for absent in
            self.of_kind(side, Kind::Absent).filter(|it| !emitted.has(it) && !constexpr.has(it))
        {
            mark(missed(absent));
            functions.extend(listed.insert(absent.span.end.0).then(|| Function {
                name: absent.name.clone(),
                lines: absent.span.start.0..=absent.span.end.0,
                hits: Hits::default(),
                instances: Vec::new(),
            }));
        }
        self.of_kind(side, Kind::Conditional)
            .filter(|it| emitted.has(it))
            .for_each(|it| mark(missed(it)));

        let mut macros = BTreeMap::<Span, Lines>::new();
        for (used, user) in self.contents.macros.iter().filter(|(_, user)| user.side == side) {
            add(
                macros.entry(used.span).or_default(),
                used.lines.iter().map(|it| (it.0, hits(user, it.1))),
            );
        }
        macros.into_values().for_each(mark);

        functions.sort_by_key(|it| (*it.lines.start(), *it.lines.end()));
        coverage.functions = functions;
        self.add_branches(side, &mut coverage);
        self.add_conditions(side, &mut coverage);
        coverage
    }

    fn edges(&self, side: Side, kind: Kind) -> Edges {
        let (firsts, lasts) =
            self.of_kind(side, kind).map(|it| (it.span.start.0, it.span.end.0)).unzip();
        Edges { firsts, lasts }
    }

    /// `forms` end at one place. Those of one name are one instance.
    fn emitted(&self, forms: &[&saved::Function]) -> Function {
        let first = forms.iter().map(|it| it.span.start.0).min().unwrap_or(0);
        let last = forms[0].span.end.0;
        // The regions of a function run on over the lambdas and local classes in it.
        let inner =
            self.spans.range((first, 0)..(last.max(first), 0)).filter(|inner| inner.1 < last);
        let others: BTreeSet<_> = inner.flat_map(|&(first, last)| first + 1..=last).collect();
        let mut instances = BTreeMap::new();
        for form in forms {
            let instance = instances.entry(&form.name).or_insert_with(|| Instance {
                name: form.name.clone(),
                hits: Hits::default(),
                lines: Lines::new(),
            });
            instance.hits = instance.hits.plus(hits(form, form.count));
            let own = form.lines.iter().filter(|it| !others.contains(&it.0));
            add(&mut instance.lines, own.map(|it| (it.0, hits(form, it.1))));
        }
        let instances = Vec::from_iter(instances.into_values());
        Function {
            name: instances[0].name.clone(),
            lines: first..=last,
            hits: instances.iter().map(|it| it.hits).fold(Hits::default(), Hits::plus),
            instances,
        }
    }

    fn is_counted(&self, place: &Place) -> bool {
        place.iter().all(|span| (self.counts)(span.file))
    }

    fn add_branches(&self, side: Side, coverage: &mut Coverage) {
        let mut sums = BTreeMap::<&Place, Vec<u64>>::new();
        let all = self.of_kind(side, Kind::Emitted).flat_map(|it| &it.branches);
        for branch in all.filter(|it| self.is_counted(&it.place)) {
            let sum = sums.entry(&branch.place).or_default();
            sum.resize(sum.len().max(branch.counts.len()), 0);
            sum.iter_mut().zip(&branch.counts).for_each(|(sum, &it)| *sum = sum.saturating_add(it));
        }
        for (place, counts) in sums {
            if let Some(line) = coverage.lines.get_mut(&place[0].start.0) {
                line.branches.push(Branch { span: [place[0].start, place[0].end], counts });
            }
        }
    }

    fn add_conditions(&self, side: Side, coverage: &mut Coverage) {
        // A condition may be a constant in some instances, and not in others.
        let mut sums = BTreeMap::<_, (BTreeMap<_, _>, BTreeSet<_>)>::new();
        let all = self.of_kind(side, Kind::Emitted).flat_map(|it| &it.decisions);
        for decision in all.filter(|it| self.is_counted(&it.place)) {
            let (places, vectors) =
                sums.entry((&decision.place, decision.conditions.len())).or_default();
            places.extend(
                decision
                    .conditions
                    .iter()
                    .enumerate()
                    .filter_map(|(at, it)| Some((at, it.as_ref()?[0]))),
            );
            vectors.extend(decision.vectors.iter().map(String::as_str));
        }
        for ((_, count), (places, vectors)) in sums {
            let shown = mcdc::shown(count, &vectors);
            for (at, span) in places {
                if let Some(line) = coverage.lines.get_mut(&span.start.0) {
                    line.conditions
                        .push(Condition { span: [span.start, span.end], is_shown: shown[at] });
                }
            }
        }
    }
}

/// The lines on which some functions start and end. An outline knows no columns, and a
/// constructor's regions start before its brace, so one line in common is enough.
struct Edges {
    firsts: BTreeSet<u32>,
    lasts: BTreeSet<u32>,
}

impl Edges {
    fn has(&self, function: &saved::Function) -> bool {
        self.firsts.contains(&function.span.start.0) || self.lasts.contains(&function.span.end.0)
    }
}

fn without(mut coverage: Coverage, exclusions: &Exclusions) -> Coverage {
    coverage.lines.retain(|number, _| !exclusions.lines.contains(number));
    for (_, line) in coverage.lines.iter_mut().filter(|it| exclusions.branches.contains(it.0)) {
        line.branches.clear();
        line.conditions.clear();
    }
    coverage
        .functions
        .retain(|function| coverage.lines.range(function.lines.clone()).next().is_some());
    coverage
}

fn combine(host: &Coverage, device: &Coverage) -> Coverage {
    let on_device: BTreeSet<_> =
        device.functions.iter().map(|it| it.lines.clone().into_inner()).collect();
    let on_host =
        host.functions.iter().filter(|it| !on_device.contains(&it.lines.clone().into_inner()));
    let bare = |it: &Function| Function {
        name: it.name.clone(),
        lines: it.lines.clone(),
        hits: it.hits,
        instances: Vec::new(),
    };
    let mut functions = Vec::from_iter(on_host.chain(&device.functions).map(bare));
    functions.sort_by_key(|it| *it.lines.start());
    let mut lines = host.lines.clone();
    lines.extend(device.lines.clone());
    Coverage { lines, functions }
}
