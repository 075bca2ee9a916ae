//! Warning of clang's instrumentation flags that its driver keeps from device jobs, without a word.

use devshadow_common::command_line::CommandLine;
use devshadow_common::diagnostic::Diagnostic;
use devshadow_common::options::ADDRESS;
use devshadow_formats::ubsan::Check;

use super::fuzz;
use crate::arguments::Build;

/// Flags that devshadow has nothing to offer for.
const OTHERS: [&str; 4] = ["-fcs-profile-generate", "-fmemory-profile", "-fxray-instrument", "-pg"];

/// `line` is the driver's command line, and `jobs` are what it would run. `has_feedback` says that we
/// give the device jobs the flags of SanitizerCoverage.
pub fn warnings(
    line: &CommandLine,
    jobs: &[CommandLine],
    build: &Build,
    has_feedback: bool,
) -> Vec<Diagnostic> {
    let Some(on_device) = jobs.iter().find(|job| job.has(&["-fcuda-is-device"])) else {
        return Vec::new();
    };
    let is_given = |flag| line.values_joined(flag).next().is_some();
    // Each flag, with the way to reach the kernels.
    let mut missed = Vec::<(String, Option<&str>)>::new();
    if !build.coverage && !build.profile_generate {
        let for_coverage = "put `--coverage` before the compiler's name";
        let flags = [
            ("--coverage", for_coverage),
            ("-fprofile-arcs", for_coverage),
            ("-fprofile-instr-generate", for_coverage),
            ("-fprofile-generate", "put `--profile-generate` before the compiler's name"),
        ];
        missed.extend(
            flags
                .into_iter()
                .filter(|it| is_given(it.0))
                .map(|(flag, help)| (flag.into(), Some(help))),
        );
    }
    for name in line.listed("-fsanitize=") {
        let is_check = Check::named(name).next().is_some();
        let is_met = fuzz::is_sanitizer(name)
            || is_check && build.has_ubsan()
            || build.checks(name)
            || on_device.listed("-fsanitize=").any(|it| it == name);
        let help =
            (is_check || name == ADDRESS).then_some("put `--sanitize` before the compiler's name");
        missed.extend((!is_met).then(|| (format!("-fsanitize={name}"), help)));
    }
    if is_given("-fsanitize-coverage=") && fuzz::is_asked_for(line) && !has_feedback {
        missed.push((
            "-fsanitize-coverage=".into(),
            Some("ask for `edge` or `bb` in place of `func`"),
        ));
    }
    let is_other = |name: &&str| ["stack-depth", "indirect-calls", "control-flow"].contains(name);
    missed.extend(
        line.listed("-fsanitize-coverage=")
            .filter(is_other)
            .map(|it| (format!("-fsanitize-coverage={it}"), None)),
    );
    missed
        .extend(OTHERS.into_iter().filter(|&flag| is_given(flag)).map(|flag| (flag.into(), None)));
    let warn = |(flag, for_kernels): (String, Option<&str>)| {
        let for_kernels = for_kernels
            .map_or("kernels cannot have it".into(), |it| format!("for the kernels too, {it}"));
        Diagnostic::warning(
            format!("clang applies `{flag}` to the host code only"),
            format!("{for_kernels}; for the host alone, write `-Xarch_host` before the flag"),
        )
    };
    missed.into_iter().map(warn).collect()
}
