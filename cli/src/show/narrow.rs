//! `--nonzero`, `--sort` and `--top`.

use super::rows::{Total, ValueRow, Values};
use crate::arguments::Show;
use crate::report::{Failure, Result};

pub fn apply(rows: &mut Vec<ValueRow>, arguments: &Show) -> Result {
    let sort = arguments.sort.as_deref().or(arguments.top.map(|_| ""));
    if let Some(field) =
        sort.filter(|it| !it.is_empty() && rows.iter().all(|row| place_of(row, it).is_none()))
    {
        return Err(Failure::Usage(format!("no variable has a field `{field}` to sort by")));
    }
    if arguments.nonzero || sort.is_some() {
        for row in rows.iter_mut() {
            let by = sort.map(|field| place_of(row, field).unwrap_or(0));
            narrow(row, arguments.nonzero, by, arguments.top.unwrap_or(usize::MAX));
        }
        rows.retain(|row| row.values.len() > 0 || row.missing.is_some());
    }
    Ok(())
}

fn place_of(row: &ValueRow, field: &str) -> Option<usize> {
    row.fields.iter().position(|name| name == field)
}

fn narrow(row: &mut ValueRow, drops_zeros: bool, sort_by: Option<usize>, most: usize) {
    let (mut values, width) = (row.values.iter(), row.width());
    let mut kept = Vec::<(usize, Vec<Total>)>::new();
    let cut = |kept: &mut Vec<(usize, Vec<Total>)>| {
        if let Some(field) = sort_by {
            kept.sort_by(|(_, a), (_, b)| b[field].compare(a[field]));
        }
        kept.truncate(most);
    };
    for index in 0..row.values.len() / width {
        let element = Vec::from_iter(values.by_ref().take(width));
        if !drops_zeros || element.iter().any(|value| value.as_float() != 0.0) {
            kept.push((index, element));
        }
        // So that the top few of a large array take little memory.
        if kept.len() / 2 > most.max(1024) {
            cut(&mut kept);
        }
    }
    drop(values);
    cut(&mut kept);
    let (indices, elements): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    row.labels = indices.iter().filter_map(|&index| row.labels.get(index).cloned()).collect();
    (row.values, row.indices) = (Values::listing(elements.concat()), Some(indices));
}
