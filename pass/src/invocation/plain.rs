//! Compiling the job's file again without any instrumentation, to see what `ptxas` makes of it.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use devshadow_common::command_line::without_flags;
use devshadow_formats::Name;

use super::Job;

/// The starts of the flags that instrument, or that write a file.
const LEFT_OUT: [&str; 14] = [
    "-fpass-plugin=",
    "-plugin-arg-devshadow",
    "-fprofile-instrument=",
    "-fcoverage-mapping",
    "-fcoverage-mcdc",
    "-fsanitize",
    "-dependency-",
    "-header-include-file",
    "-serialize-diagnostic-file",
    "-diagnostic-log-file",
    "-opt-record-",
    "-stack-usage-file",
    "-stats-file",
    "-ftime-trace",
];

/// How many registers each of `kernels` has in the plain build. Empty where that cannot be
/// learned: under `opt`, without `ptxas`, or if the file does not compile without its passes.
pub fn registers(job: &Job, kernels: &[Name]) -> HashMap<Name, u32> {
    let is_worthwhile = !kernels.is_empty() && job.is_optimising() && job.is_cc1_on_source();
    is_worthwhile
        .then(|| ptxas_report(job, kernels))
        .flatten()
        .map(|it| parse(&it))
        .unwrap_or_default()
}

fn ptxas_report(job: &Job, kernels: &[Name]) -> Option<String> {
    let folder = tempfile::tempdir().ok()?;
    let ptx = folder.path().join("plain.ptx");
    let mut clang = Command::new(env::current_exe().ok()?);
    // Of several outputs, a job takes the last.
    clang.args(without_flags(env::args_os().skip(1), &LEFT_OUT)).arg("-o").arg(&ptx);
    clang.stdin(Stdio::null()).output().ok().filter(|it| it.status.success())?;

    let text = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    let entries = Vec::from_iter(kernels.iter().map(Name::as_bytes)).join(&b',');
    let mut ptxas = Command::new(ptxas_of(job));
    ptxas.args(["-m64", "-v", ptxas_level(job), "--gpu-name", &job.arch()?]);
    ptxas.args(job.driver.values_after("-Xcuda-ptxas").map(text)).arg("-e").arg(text(&entries));
    ptxas.args((job.is_relocatable() == Some(true)).then_some("-c"));
    let output = ptxas.arg("-o").arg(folder.path().join("plain.cubin")).arg(ptx).output().ok()?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// The one that clang's driver runs.
fn ptxas_of(job: &Job) -> OsString {
    let given = job.driver.values_joined("--ptxas-path=").last();
    let in_toolkit = job.cuda_toolkit().map(|it| it.join("bin/ptxas")).filter(|it| it.exists());
    given
        .map(|it| OsStr::from_bytes(it).into())
        .or(in_toolkit.map(Into::into))
        .unwrap_or("ptxas".into())
}

fn ptxas_level(job: &Job) -> &'static str {
    match job.own.values_joined("-O").last() {
        Some(b"1") => "-O1",
        Some(b"3" | b"4" | b"fast") => "-O3",
        _ => "-O2",
    }
}

fn parse(report: &str) -> HashMap<Name, u32> {
    let entry = |part: &str| {
        let (name, rest) = part.split_once('\'')?;
        let registers = rest.split_once("Used ")?.1.split_once(" registers")?.0;
        Some((name.into(), registers.parse().ok()?))
    };
    report.split("Compiling entry function '").skip(1).filter_map(entry).collect()
}
