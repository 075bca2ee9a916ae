//! `devshadow check`.

mod rules;

use devshadow_formats::Name;
use serde::Serialize;

use crate::arguments::Check;
use crate::binary::Depth;
use crate::report::{self, Result};
use crate::{binary, files};

#[derive(Default, Serialize)]
struct Report {
    version: u32,
    findings: Vec<Finding>,
    /// What could not be seen.
    notes: Vec<Note>,
    /// How many files and archive members had device code.
    checked: usize,
}

#[derive(Serialize)]
struct Finding {
    file: String,
    problem: Problem,
    symbol: Option<Name>,
    message: String,
    fix: &'static str,
}

#[derive(Serialize)]
struct Note {
    file: String,
    message: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Problem {
    Missing,
    SizeDiffers,
    NotExported,
    NotRegistered,
    NoImage,
}

impl Problem {
    fn fix(self) -> &'static str {
        match self {
            Self::Missing => {
                "define it for every architecture, and build the host and the image from the same source and options"
            }
            Self::SizeDiffers => "give it one size on the host and for every architecture",
            Self::NotExported => {
                "give it external linkage and protected visibility, as devshadow does"
            }
            Self::NotRegistered => {
                "compile both sides with devshadow, such as through `devshadow cc`. If only the device compile declares it, as under `#ifdef __CUDA_ARCH__`, declare it for both sides or add `--include NAME`"
            }
            Self::NoImage => "add `--offload-arch` for it",
        }
    }
}

pub fn run(arguments: &Check) -> Result {
    let mut report = Report { version: 1, ..Report::default() };
    let all_read = binary::for_each(&arguments.files.inputs, Depth::WithCalls, |binary| {
        rules::check(&binary, &arguments.arch, &mut report)
    });
    if all_read && report.checked == 0 {
        report.findings.extend(arguments.arch.iter().map(|gpu| Finding {
            file: files::label(&arguments.files.inputs[0]),
            problem: Problem::NoImage,
            symbol: None,
            message: format!("there is no code for {gpu}, nor for any other GPU"),
            fix: Problem::NoImage.fix(),
        }));
    }
    let printed = if arguments.files.json {
        files::print_json(&report)
    } else {
        files::print(|out| write_text(out, &report, all_read))
    };
    report::conclude(printed, all_read && report.findings.is_empty())
}

fn write_text(
    out: &mut dyn std::io::Write,
    report: &Report,
    all_read: bool,
) -> std::io::Result<()> {
    for Finding { file, message, fix, .. } in &report.findings {
        writeln!(out, "{file}: error: {message}\n  help: {fix}")?;
    }
    for Note { file, message } in &report.notes {
        writeln!(out, "{file}: note: {message}")?;
    }
    let plural = |count: usize| if count == 1 { "" } else { "s" };
    match (report.findings.len(), report.checked) {
        (0, 0) if !all_read => Ok(()),
        (0, 0) => writeln!(out, "no device code was found"),
        (0, files) => {
            writeln!(out, "no problem found in {files} file{} with device code", plural(files))
        }
        (count, _) => writeln!(out, "{count} problem{} found", plural(count)),
    }
}
