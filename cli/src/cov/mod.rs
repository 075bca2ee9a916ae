//! `devshadow cov`: from a command that runs tests to coverage reports.
//!
//! ```text
//! record ──▶ collect ──▶ sum ──▶ sources ──▶ model ──▶ write
//!                         ▲▼
//!                        saved
//! ```

mod collect;
mod model;
mod nvrtc;
mod record;
mod saved;
mod sources;
mod sum;
mod write;

use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::ExitCode;

use devshadow_common::diagnostic::Diagnostic;
use devshadow_common::output::write_atomically;

use self::model::Tally;
use self::sources::Selection;
use self::sum::Sum;
use crate::arguments::Cov;
use crate::files;
use crate::findings::Collector;
use crate::report::{self, Failure, Result};

/// The tests' failure comes before any other.
pub fn run(arguments: &Cov) -> Result {
    // Mistakes are found before the tests have taken their time.
    for folder in [&arguments.save, &arguments.html].into_iter().flatten() {
        let nearest = folder.ancestors().find(|it| it.exists()).unwrap_or(".".as_ref());
        tempfile::tempfile_in(nearest).map_err(|error| Failure::cannot_write(folder, error))?;
    }
    arguments.save.iter().try_for_each(|folder| saved::check_is_new(folder))?;
    let outputs = [&arguments.lcov, &arguments.cobertura, &arguments.markdown];
    outputs.into_iter().flatten().try_for_each(|path| files::check_writable(path))?;
    arguments.object.iter().try_for_each(|path| {
        std::fs::File::open(path).map(drop).map_err(|error| Failure::cannot_read(path, error))
    })?;
    let selection = Selection::new(arguments)?;
    let loaded =
        arguments.load.iter().map(|folder| saved::open(folder)).collect::<Result<Vec<_>>>()?;

    let conclude = |mut sum: Sum| {
        loaded.into_iter().for_each(|run| sum.add(run, None));
        for path in &arguments.object {
            sum.add(collect::unrun(path)?, path.parent());
        }
        sum.run.warnings.iter().for_each(warn_of_loss);
        let Some(folder) = &arguments.save else { return report(arguments, &selection, sum) };
        selection.complete(&mut sum);
        saved::save(folder, &sum.run)
    };
    if arguments.command.is_empty() {
        return conclude(Sum::default());
    }
    let findings = Collector::new(arguments.sarif.as_deref())?;
    let (status, counted) = record::tests(arguments, &findings)?;
    passing_on(status, counted.and_then(conclude), findings)
}

fn passing_on(status: u8, reported: Result, findings: Collector) -> Result {
    let is_reported =
        reported.map_or_else(|failure| failure.report() == ExitCode::SUCCESS, |()| true);
    let concluded = findings.conclude();
    if status == 0 {
        return concluded.and(if is_reported { Ok(()) } else { Err(Failure::Reported) });
    }
    _ = concluded.map_err(Failure::report);
    let help = "the coverage is that of what did run";
    report::say(None, &Diagnostic::error(format!("the command ended with status {status}"), help));
    Err(Failure::Status(status))
}

fn warn_of_loss(message: &String) {
    let help =
        "the figures may be too low; see \"Tests that fail\" in the manual's page on coverage";
    report::say(None, &Diagnostic::warning(message, help));
}

fn report(arguments: &Cov, selection: &Selection, sum: Sum) -> Result {
    let (report, here) = (ManuallyDrop::new(model::build(sum, selection)?), &selection.here);
    let put = |path: &Path, bytes: &[u8]| match files::is_standard_stream(path) {
        true => files::print(|out| out.write_all(bytes)),
        false => write_atomically(path, bytes).map_err(|error| Failure::cannot_write(path, error)),
    };
    if let Some(path) = &arguments.lcov {
        put(path, &write::lcov::write(&report)?)?;
    }
    if let Some(path) = &arguments.cobertura {
        put(path, write::cobertura::write(&report).as_bytes())?;
    }
    if let Some(path) = &arguments.markdown {
        put(path, write::markdown::write(&report).as_bytes())?;
    }
    if let Some(folder) = &arguments.html {
        write::html::write(folder, &report)?;
    }
    let printed = match arguments.json {
        true => files::print_json(&write::json::of(&report, here)),
        false => {
            files::print(|out| write::table::write(out, &report, here, arguments.show_missing))
        }
    };
    let gates = [
        meets("lines", report.total.combined.lines, arguments.fail_under_lines),
        meets("device lines", report.total.device.lines, arguments.fail_under_device_lines),
    ];
    report::conclude(printed, !gates.contains(&false))
}

fn meets(what: &str, tally: Tally, least: Option<f64>) -> bool {
    let (message, help) = match least {
        Some(_) if tally.count == 0 => {
            (format!("the report has no {what}"), "build with `--coverage`, and check the filters")
        }
        Some(least) if 100.0 * (tally.covered as f64) < least * tally.count as f64 => (
            format!("{} of the {what} ran, and {least}% must", tally.percentage()),
            "`--show-missing` or `--html DIR` shows those that did not",
        ),
        _ => return true,
    };
    report::say(None, &Diagnostic::error(message, help));
    false
}
