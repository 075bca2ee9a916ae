//! Making the forms of one function add up, where `#ifdef __CUDA_ARCH__` makes them differ.
//!
//! For each spot in the source `llvm-cov` takes the innermost region of any form,
//! and adds only those with exactly its span. A line that one side skipped would
//! show no count at all. So each form gets the spans of the others, wherever it
//! has code, with the count that it has there.

use devshadow_formats::mapping::{Kind, Mapping, Region};

/// The host's form comes last. Returns whether anything changed.
pub fn align(forms: &mut [Mapping]) -> bool {
    let mut forms = Vec::from_iter(forms.iter_mut().map(|form| &mut form.bodies[0].regions));
    let skipped = |form: &[Region]| Vec::from_iter(form.iter().copied().filter(is_skipped));
    if forms.iter().all(|form| skipped(form) == skipped(forms[0])) {
        return false;
    }
    let all = || forms.iter().flat_map(|form| form.iter().copied());
    let mut spans = Vec::from_iter(all().filter(|region| has_count(region) || is_skipped(region)));
    // A region that starts in skipped code and runs on past it has another sum there.
    for gap in all().filter(is_skipped) {
        let leaving = all().filter(|region| {
            has_count(region)
                && gap.start < region.start
                && region.start < gap.end
                && gap.end < region.end
        });
        spans.extend(leaving.map(|part| Region { end: gap.end, ..part }));
    }
    for (number, form) in (0..).zip(forms.iter_mut().rev()) {
        let own = form.clone();
        for span in &spans {
            let has_it = form.iter().any(|region| has_count(region) && region.has_span_of(span));
            if !has_it && !own.iter().any(|region| is_skipped(region) && region.contains(span)) {
                let kind = if matches!(span.kind, Kind::Gap(_)) { Kind::Gap } else { Kind::Code };
                let counter = innermost(&own, span).and_then(Region::counter);
                form.extend(counter.map(|counter| Region { kind: kind(counter), ..*span }));
            }
        }
        form.extend(own.first().filter(|_| number > 0).and_then(|it| just_before(it, number)));
    }
    true
}

fn is_skipped(region: &Region) -> bool {
    region.kind == Kind::Skipped
}

fn has_count(region: &Region) -> bool {
    region.counter().is_some()
}

/// `llvm-cov` takes forms that start at one place for instances of a template, and sums them up by
/// the best one. A region that covers nothing gives a form a start of its own.
fn just_before(body: &Region, columns: u32) -> Option<Region> {
    const FAR_RIGHT: u32 = 1 << 20;
    let start = match body.start {
        (line, column) if column > columns => (line, column - columns),
        (line @ 2.., _) => (line - 1, FAR_RIGHT - columns),
        _ => return None,
    };
    Some(Region { kind: Kind::Gap(body.counter()?), start, end: start })
}

fn innermost<'a>(regions: &'a [Region], span: &Region) -> Option<&'a Region> {
    let around = regions.iter().filter(|region| {
        has_count(region) && region.start <= span.start && span.start < region.end
    });
    around.max_by_key(|region| (region.start, std::cmp::Reverse(region.end)))
}
