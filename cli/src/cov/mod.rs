//! `devshadow cov`: from a command that runs tests to coverage reports.
//!
//! ```text
//! record ──▶ saved run ──▶ split ──▶ llvm ──▶ figures ──▶ table, html, lcov, cobertura
//! ```

mod binary;
mod cobertura;
mod figures;
mod html;
mod lcov;
mod llvm;
mod markup;
mod record;
mod saved;
mod selection;
mod split;
mod text;

use std::path::Path;
use std::process::ExitCode;

use devshadow_common::diagnostic::Diagnostic;
use devshadow_common::output::write_atomically;

use self::figures::{Report, Tally};
use self::llvm::Llvm;
use self::saved::Run;
use self::selection::Files;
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
    for object in &arguments.object {
        std::fs::File::open(object).map_err(|error| Failure::cannot_read(object, error))?;
    }
    if let Some(folder) = &arguments.save {
        let findings = Collector::new(arguments.sarif.as_deref())?;
        let status = record::tests(arguments, folder, &findings)?;
        let saved = Run::open(folder).map(|run| run.warnings.iter().for_each(warn_of_loss));
        return passing_on(status, saved, findings);
    }
    let scratch =
        tempfile::tempdir().map_err(|error| Failure::cannot_write(&std::env::temp_dir(), error))?;
    let (llvm, files) = (Llvm::find(scratch.path())?, Files::chosen(arguments)?);
    let mut runs =
        arguments.load.iter().map(|folder| Run::open(folder)).collect::<Result<Vec<_>>>()?;
    [&arguments.lcov, &arguments.cobertura]
        .into_iter()
        .flatten()
        .try_for_each(|it| files::check_writable(it))?;
    if arguments.command.is_empty() {
        return report(arguments, &llvm, &files, &runs);
    }
    let folder = scratch.path().join("run");
    let findings = Collector::new(arguments.sarif.as_deref())?;
    let status = record::tests(arguments, &folder, &findings)?;
    let reported = Run::open(&folder).and_then(|run| {
        runs.push(run);
        report(arguments, &llvm, &files, &runs)
    });
    passing_on(status, reported, findings)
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

fn report(arguments: &Cov, llvm: &Llvm, files: &Files, runs: &[Run]) -> Result {
    runs.iter().flat_map(|run| &run.warnings).for_each(warn_of_loss);
    let sides = split::into_sides(runs, &arguments.object, llvm.scratch())?;
    llvm.merge(runs)?;
    let report = Report::new(llvm, files, &sides)?;

    let write = |path: &Path, bytes: &[u8]| match files::is_standard_stream(path) {
        true => files::print(|out| out.write_all(bytes)),
        false => write_atomically(path, bytes).map_err(|error| Failure::cannot_write(path, error)),
    };
    if arguments.lcov.is_some() || arguments.cobertura.is_some() {
        let both = files.among(llvm.lines(&[&sides.host[..], &sides.device].concat())?);
        arguments.lcov.iter().try_for_each(|path| write(path, &lcov::write(&both)))?;
        arguments
            .cobertura
            .iter()
            .try_for_each(|path| write(path, cobertura::write(&both, files).as_bytes()))?;
    }
    arguments.html.iter().try_for_each(|folder| html::write(folder, llvm, &sides, &report))?;
    let printed = match arguments.json {
        true => files::print_json(&report),
        false => files::print(|out| text::write(out, &report)),
    };

    let (host, device) = (report.total.host.lines, report.total.device.lines);
    let gates = [
        meets("lines", host + device, arguments.fail_under_lines),
        meets("device lines", device, arguments.fail_under_device_lines),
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
            "`--html DIR` shows those that did not",
        ),
        _ => return true,
    };
    report::say(None, &Diagnostic::error(message, help));
    false
}
