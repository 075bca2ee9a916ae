//! From nested regions to a count for each line, by `llvm-cov`'s rule.

use std::cmp::Reverse;

use devshadow_formats::mapping::Position;

pub struct Stretch {
    pub start: Position,
    pub end: Position,
    /// Nothing if it is skipped.
    pub count: Option<u64>,
    pub is_gap: bool,
}

/// A line has the greatest count among the region that it starts in, and those that start in it.
pub fn counts(mut stretches: Vec<Stretch>) -> Vec<(u32, u64)> {
    stretches.sort_by_key(|it| (it.start, Reverse(it.end), it.count.is_none(), it.is_gap));
    stretches.dedup_by_key(|it| (it.start, it.end));
    let last = stretches.iter().map(|it| it.end.0).max().unwrap_or(0);
    let (mut ahead, mut open, mut lines) = (&stretches[..], Vec::<&Stretch>::new(), Vec::new());
    for line in stretches.first().map_or(1, |it| it.start.0)..=last {
        while open.pop_if(|it| it.end.0 < line).is_some() {}
        let starting;
        (starting, ahead) = ahead.split_at(ahead.partition_point(|it| it.start.0 == line));
        let around = open.last();
        let opens_skipped = starting.first().is_some_and(|first| {
            first.count.is_none() && around.is_none_or(|around| first.start <= around.end)
        });
        // Of regions that start together, the innermost holds.
        let entered = starting.chunk_by(|a, b| a.start == b.start).filter_map(<[_]>::last);
        let entered =
            entered.filter(|it| !it.is_gap && it.start != it.end).filter_map(|it| it.count).max();
        let carried =
            around.and_then(|it| it.count).filter(|_| entered.is_some() || !opens_skipped);
        lines.extend(entered.max(carried).map(|count| (line, count)));
        open.extend(starting);
    }
    lines
}
