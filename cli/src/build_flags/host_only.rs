//! Warning of clang's instrumentation flags that its driver keeps from device jobs, without a word.

use devshadow_common::command_line::CommandLine;
use devshadow_common::diagnostic::Diagnostic;

use crate::arguments::Build;

/// `line` is the driver's command line, and `jobs` are what it would run.
pub fn warnings(line: &CommandLine, jobs: &[CommandLine], build: &Build) -> Vec<Diagnostic> {
    let mut on_device = jobs.iter().filter(|job| job.has(&["-fcuda-is-device"])).peekable();
    if on_device.peek().is_none() {
        return Vec::new();
    }
    let has_edges =
        on_device.any(|job| job.values_joined("-fsanitize-coverage-type=").next().is_some());
    let is_counted = build.coverage || build.profile_generate;
    let for_coverage = "put `--coverage` before the compiler's name";
    let flags = [
        ("--coverage", is_counted, for_coverage),
        ("-fprofile-arcs", is_counted, for_coverage),
        ("-fprofile-instr-generate", is_counted, for_coverage),
        ("-fprofile-generate", is_counted, "put `--profile-generate` before the compiler's name"),
        (
            "-fsanitize=undefined",
            !build.sanitize.is_empty(),
            "put `--sanitize` before the compiler's name",
        ),
        (
            "-fsanitize-coverage=",
            has_edges,
            "give its cc1 flags, such as `-Xclang -fsanitize-coverage-type=3`",
        ),
    ];
    let is_for_both_sides = |flag: &'static str| {
        let for_host = line.values_after("-Xarch_host").any(|it| it.starts_with(flag.as_bytes()));
        line.values_joined(flag).next().is_some() && !for_host
    };
    let missed = flags.into_iter().filter(|(flag, is_met, _)| !is_met && is_for_both_sides(flag));
    let warn = |(flag, _, help)| {
        Diagnostic::warning(
            format!("clang applies `{flag}` to the host code only"),
            format!(
                "for the kernels too, {help}; for the host alone, write `-Xarch_host` before the flag"
            ),
        )
    };
    missed.map(warn).collect()
}
