//! Making the forms of one function add up, where `#ifdef __CUDA_ARCH__` makes them differ.
//!
//! For each spot in the source `llvm-cov` takes the innermost region of any form,
//! and adds only those with exactly its span. A line that one side skipped would
//! show no count at all. So each form gets the spans of the others, wherever it
//! has code, with the count that it has there.

use devshadow_formats::mapping::{Mapping, Region};

/// The host's form comes last. Returns whether anything changed.
pub fn align(forms: &mut [Mapping]) -> bool {
    let skipped = |form: &Mapping| {
        Vec::from_iter(form.regions.iter().filter(|region| region.is_skipped()).cloned())
    };
    if forms.iter().all(|form| skipped(form) == skipped(&forms[0])) {
        return false;
    }
    let all = || forms.iter().flat_map(|form| &form.regions);
    let mut spans: Vec<_> =
        all().filter(|region| region.has_count() || region.is_skipped()).cloned().collect();
    // A region that starts in skipped code and runs on past it has another sum there.
    for gap in all().filter(|region| region.is_skipped()) {
        let leaving = all().filter(|region| {
            region.has_count()
                && gap.start < region.start
                && region.start < gap.end
                && gap.end < region.end
        });
        spans.extend(leaving.cloned().map(|mut part| {
            part.end = gap.end;
            part
        }));
    }
    for (number, form) in (0..).zip(forms.iter_mut().rev()) {
        let own = form.regions.clone();
        for span in &spans {
            let has_it = form.regions.iter().any(|region| {
                region.has_count() && (region.start, region.end) == (span.start, span.end)
            });
            if !has_it && !own.iter().any(|region| region.is_skipped() && region.contains(span)) {
                form.regions.extend(innermost(&own, span).map(|around| around.over(span)));
            }
        }
        form.regions
            .extend(own.first().filter(|_| number > 0).and_then(|it| just_before(it, number)));
    }
    true
}

/// `llvm-cov` takes forms that start at one place for instances of a template, and sums them up by
/// the best one. A region that covers nothing gives a form a start of its own.
fn just_before(body: &Region, columns: u64) -> Option<Region> {
    const FAR_RIGHT: u64 = 1 << 20;
    let mut mark = body.clone();
    mark.start = match body.start {
        (line, column) if column > columns => (line, column - columns),
        (line @ 2.., _) => (line - 1, FAR_RIGHT - columns),
        _ => return None,
    };
    (mark.end, mark.is_gap) = (mark.start, true);
    Some(mark)
}

fn innermost<'a>(regions: &'a [Region], span: &Region) -> Option<&'a Region> {
    let around = regions.iter().filter(|region| {
        region.has_count() && region.start <= span.start && span.start < region.end
    });
    around.max_by_key(|region| (region.start, std::cmp::Reverse(region.end)))
}
