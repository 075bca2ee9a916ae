//! `devshadow show`.
//!
//! Dumps become [`rows`], which can be added up and narrowed. A trace's records go straight to a
//! [`sheet`], unless they are to be counted; the counts are rows again.

mod cell;
mod input;
mod narrow;
mod parquet;
mod print;
mod records;
mod rows;
mod sheet;
mod sum;
mod survey;

use std::io::{self, IsTerminal};

use devshadow_common::diagnostic::Diagnostic;
use devshadow_formats::dump::stream::{self, Moment};

use self::input::Input;
use self::rows::ValueRow;
use self::survey::Survey;
use crate::arguments::Show;
use crate::report::{self, Failure, InFile, Result};
use crate::{files, sys};

pub fn run(arguments: &Show) -> Result {
    sys::allow_many_files();
    let inputs =
        arguments.inputs.iter().map(|path| Input::open(path)).collect::<Result<Vec<_>>>()?;
    if let Some(output) = &arguments.parquet {
        files::check_writable(output)?;
        if inputs.iter().any(|input| input.is_at(output)) {
            return Err(Failure::in_file(
                output,
                "it is also an input",
                "give `--parquet` another file",
            ));
        }
    }
    match inputs.iter().filter(|input| input.is_trace).count() {
        0 => show_dumps(arguments, &inputs),
        count if count == inputs.len() => show_traces(arguments, &inputs),
        _ => Err(Failure::Usage("give either dumps or traces, not both".into())),
    }
}

fn show_dumps(arguments: &Show, inputs: &[Input]) -> Result {
    let mapped = inputs.iter().map(Input::map).collect::<Result<Vec<_>>>()?;
    let (mut rows, mut are_whole) = (Vec::new(), true);
    for (Input { label, .. }, bytes) in inputs.iter().zip(&mapped) {
        let dump = stream::read(bytes).in_file(label)?;
        if dump.is_cut {
            let message =
                "the dump is corrupt: it ends in the middle of a reading, which is left out";
            let help = "its program was killed or is still writing; the earlier readings are shown";
            report::say(Some(label), &Diagnostic::error(message, help));
            are_whole = false;
        }
        if arguments.changes && dump.readings.iter().all(|it| it.point != Moment::Launch) {
            let error =
                Diagnostic::error("it has no reading after a launch", "run with `--each-launch`");
            return Err(error).in_file(label);
        }
        rows.extend(rows::of(label, dump.readings, arguments.changes));
    }
    if arguments.sum || arguments.changes {
        // A last read includes what the launches before it have counted.
        rows.retain(|row| row.launch.is_some() == arguments.changes);
    }
    report::conclude(show_rows(arguments, rows), are_whole)
}

fn show_traces(arguments: &Show, inputs: &[Input]) -> Result {
    if arguments.changes || !arguments.sum && (arguments.nonzero || arguments.sort.is_some()) {
        let why = "a trace takes `--nonzero` and `--sort` only with `--sum`, and never `--changes`";
        return Err(Failure::Usage(why.into()));
    }
    let surveys = inputs.iter().map(Survey::of).collect::<Result<Vec<_>>>()?;
    let printed = match arguments.sum {
        true => records::count(&surveys).and_then(|rows| show_rows(arguments, rows)),
        false => records::show(arguments, &surveys),
    };
    // After the records, where they are seen.
    surveys.iter().for_each(Survey::report_gaps);
    report::conclude(printed, surveys.iter().all(Survey::is_whole))
}

fn show_rows(arguments: &Show, mut rows: Vec<ValueRow>) -> Result {
    if arguments.sum {
        rows = sum::sum(rows);
    }
    let incomplete = rows.iter().filter(|row| row.missing.is_some()).count();
    narrow::apply(&mut rows, arguments)?;
    if incomplete > 0 {
        let message = format!("{incomplete} of these variables could not be read in full");
        let help =
            "each says why; pinned variables survive a kernel fault, and need no waiting for";
        report::say(None, &Diagnostic::error(message, help));
    }
    let printed = match arguments {
        Show { json: true, .. } => files::print_json(&print::Json { version: 1, variables: &rows }),
        Show { csv: true, .. } | Show { parquet: Some(_), .. } => print::sheet(arguments, &rows),
        _ => files::print(|out| {
            print::table(out, &rows, arguments.inputs.len() > 1, io::stdout().is_terminal())
        }),
    };
    report::conclude(printed, incomplete == 0)
}
