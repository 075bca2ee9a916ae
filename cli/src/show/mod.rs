//! `devshadow show`.

mod print;
mod rows;

use std::io::{self, IsTerminal};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::dump::Dump;
use devshadow_formats::limits;

use crate::arguments::Show;
use crate::files;
use crate::report::{self, InFile, Result};

pub fn run(arguments: &Show) -> Result {
    let mut rows = Vec::new();
    for path in &arguments.dumps {
        let label = files::label(path);
        limits::JSON_BYTES.check_file(path).in_file(&label)?;
        rows.extend(rows::of(&label, Dump::from_json(&files::read(path)?).in_file(&label)?));
    }
    if arguments.sum {
        rows = rows::sum(rows);
    }
    let incomplete = rows.iter().filter(|row| row.missing.is_some()).count();
    if incomplete > 0 {
        let message = format!("{incomplete} of these variables could not be read in full");
        report::say(
            None,
            &Diagnostic::warning(
                message,
                "a kernel fault makes device memory unreadable; pinned variables survive one",
            ),
        );
    }
    match arguments {
        Show { json: true, .. } => files::print_json(&print::Json { version: 1, variables: &rows }),
        Show { csv: true, .. } => files::print(|out| print::csv(out, &rows)),
        _ => files::print(|out| {
            print::table(out, &rows, arguments.dumps.len() > 1, io::stdout().is_terminal())
        }),
    }
}
