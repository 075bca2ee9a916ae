//! `--sum`: adding up the copies of a variable, element by element or label by label.

use std::collections::HashMap;

use devshadow_formats::Name;
use devshadow_formats::annotation::Label;
use devshadow_formats::element::Scalar;

use super::rows::{Total, ValueRow, Values};
use crate::files;

/// Copies add up if they have one name and type, and either labels or one size. Addresses never do.
pub fn sum(rows: Vec<ValueRow>) -> Vec<ValueRow> {
    let (mut groups, mut places) = (Vec::<Vec<ValueRow>>::new(), HashMap::new());
    for row in rows {
        let size = row.labels.is_empty().then_some(row.size);
        let key =
            (row.name.clone(), row.element.clone(), row.fields.clone(), row.kernel.clone(), size);
        let place = if has_addresses(&row) {
            groups.len()
        } else {
            *places.entry(key).or_insert(groups.len())
        };
        match groups.get_mut(place) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    groups.into_iter().filter_map(add_up).collect()
}

fn has_addresses(row: &ValueRow) -> bool {
    row.element.fields().iter().any(|field| field.scalar == Scalar::Ptr)
}

fn add_up(mut group: Vec<ValueRow>) -> Option<ValueRow> {
    if has_addresses(&group[0]) {
        return group.pop();
    }
    let by_label = (!group[0].labels.is_empty()).then(|| add_by_label(&group));
    let mut sum = group.into_iter().reduce(|mut sum, row| {
        sum.values.add(row.values);
        sum.copies += row.copies;
        sum.missing = sum.missing.take().or(row.missing);
        sum
    })?;
    (sum.origin, sum.launch) = (None, None);
    if let Some((labels, totals)) = by_label {
        sum.size = labels.len() as u64 * sum.element.size();
        (sum.labels, sum.values) = (labels.into(), Values::listing(totals));
    }
    Some(sum)
}

fn add_by_label(group: &[ValueRow]) -> (Vec<Label>, Vec<Total>) {
    let (mut labels, mut totals, mut places) = (Vec::new(), Vec::<Total>::new(), HashMap::new());
    for row in group.iter().filter(|row| row.values.len() > 0) {
        let (mut values, width) = (row.values.iter(), row.width());
        for (index, label) in row.labels.iter().enumerate() {
            let label = match &row.origin {
                Some(origin) if label.is_empty() => in_unit(&origin.unit, index as u64),
                _ => label.clone(),
            };
            let (place, element) = (
                *places.entry(identity(&label)).or_insert(labels.len()),
                values.by_ref().take(width),
            );
            if place == labels.len() {
                labels.push(label);
                totals.extend(element);
            } else {
                totals[place * width..]
                    .iter_mut()
                    .zip(element)
                    .for_each(|(sum, it)| *sum = sum.plus(it));
            }
        }
    }
    tell_files_apart(&mut labels);
    (labels, totals)
}

/// For an element with no label, which matches only the same element of the same unit.
pub fn in_unit(unit: &Name, index: u64) -> Label {
    Label::Text(unit.with_suffix(&format!("[{index}]")))
}

/// Units may spell one header's path in different ways.
fn identity(label: &Label) -> Label {
    let Label::Location { file, line, folder } = label else { return label.clone() };
    Label::Location { file: files::in_folder(folder, file), line: *line, folder: Name::default() }
}

/// Gives full paths where different files would be shown alike.
fn tell_files_apart(labels: &mut [Label]) {
    let mut counts = HashMap::<_, u32>::new();
    labels.iter().for_each(|label| *counts.entry(label.to_string()).or_default() += 1);
    for label in labels.iter_mut().filter(|label| counts[&label.to_string()] > 1) {
        *label = identity(label);
    }
}
