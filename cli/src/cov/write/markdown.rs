//! The report as a summary for a pull request.

use std::cmp::Reverse;

use crate::cov::model::{Figures, Report, Tally, missed_ranges};
use crate::files::some_of;

/// A comment on GitHub holds 65,536 characters.
const MOST_FILES: usize = 100;

pub fn write(report: &Report) -> String {
    let columns = report.total.columns();
    let row = |name: &str, figures: &Figures, missing: &str| {
        let cells = columns.iter().map(|(_, tally)| format!(" {} |", cell(tally(figures))));
        format!("| {name} |{} {missing} |\n", String::from_iter(cells))
    };
    let mut files = Vec::from_iter(&report.files);
    files.sort_by_key(|it| {
        Reverse((it.figures.device.lines.missed(), it.figures.combined.lines.missed()))
    });

    let mut text = format!("### Coverage\n\n{}\n\n| File |", super::headline(report));
    text.extend(columns.iter().map(|(name, _)| format!(" {name} |")));
    text += &format!(" Missing |\n|:--|{}:--|\n", "--:|".repeat(columns.len()));
    text += &row("**Total**", &report.total, "");
    for file in files.iter().take(MOST_FILES) {
        let missing = some_of(&missed_ranges(file.combined.hits()), ", ");
        text += &row(&code(&file.label(&report.root)).replace('|', "\\|"), &file.figures, &missing);
    }
    if files.len() > MOST_FILES {
        text +=
            &format!("\nThese are the {MOST_FILES} of {} files that miss the most.\n", files.len());
    }
    text.extend(super::remarks(report, code).iter().map(|remark| format!("\n{remark}\n")));
    text
}

fn cell(tally: Tally) -> String {
    match tally.count {
        0 => "–".into(),
        count => format!("{} ({}/{count})", tally.percentage(), tally.covered),
    }
}

/// In a code span nothing is markup, a link or a mention.
fn code(text: &str) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}
