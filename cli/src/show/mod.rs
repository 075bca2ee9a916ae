//! `devshadow show`.

mod print;
mod rows;

use std::io::{self, IsTerminal};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::dump::stream;

use crate::arguments::Show;
use crate::report::{self, InFile, Result};
use crate::{files, sys};

pub fn run(arguments: &Show) -> Result {
    let mapped =
        arguments.dumps.iter().map(|path| sys::map_file(path)).collect::<Result<Vec<_>>>()?;
    let (mut rows, mut are_whole) = (Vec::new(), true);
    for (path, bytes) in arguments.dumps.iter().zip(&mapped) {
        let label = files::label(path);
        let dump = stream::read((**bytes).as_ref()).in_file(&label)?;
        if dump.is_cut {
            let message =
                "the dump is corrupt: it ends in the middle of a reading, which is left out";
            let help = "its program was killed or is still writing; the earlier readings are shown";
            report::say(Some(&label), &Diagnostic::error(message, help));
            are_whole = false;
        }
        rows.extend(rows::of(&label, dump.readings));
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
                "each says why; pinned variables survive a kernel fault, and need no waiting for",
            ),
        );
    }
    let printed = match arguments {
        Show { json: true, .. } => files::print_json(&print::Json { version: 1, variables: &rows }),
        Show { csv: true, .. } => files::print(|out| print::csv(out, &rows)),
        _ => files::print(|out| {
            print::table(out, &rows, arguments.dumps.len() > 1, io::stdout().is_terminal())
        }),
    };
    report::conclude(printed, are_whole)
}
